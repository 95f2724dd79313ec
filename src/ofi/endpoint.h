/* The former names that tests/faults/bystanders.c uses, until it has moved. */
#include "ofi/tcp/tcp.h"

#define socket_reset(endpoint, peer) socket_reset(endpoint, peer_find(endpoint, 0))
