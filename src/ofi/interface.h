/* The former place of this header, until bench/socket-floor.c has moved. */
#include "ofi/select/interface.h"
