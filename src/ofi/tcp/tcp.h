/* What libfabric's `net` and `tcp` providers leave undone. */
#ifndef OFI_TCP_TCP_H
#define OFI_TCP_TCP_H

#include "ofi/core/endpoint.h"

extern const struct hooks tcp_hooks;

/* The provider's socket to one peer. It starts as zeros. */
struct connection {
    bool met;       /* a handshake has passed, either way */
    bool confirmed; /* we have heard from the peer since the connection was last in doubt */
    bool used;      /* data has been sent on it */
    bool found;     /* `socket` is the provider's, as far as we know */
    int socket;
    union ip_address far;     /* its other end */
    in_port_t dialled_from;   /* if the peer dialled */
    double ask_at, ask_pause; /* for the next handshake, while it is not confirmed */
    size_t room;              /* what the kernel is sure to take at once */
    int oversized;            /* sends that the provider may still hold */
};

static inline struct connection *connection_of(struct peer *peer)
{
    return (struct connection *)peer->connection;
}

/* ---- socket.c ---- */

/* Takes the socket that leads to the peer's `port`, or with 0 its listener, if there is just one.
 */
bool socket_find(struct ofi_endpoint *endpoint, struct peer *peer, in_port_t port);
bool socket_is_known(const struct ofi_endpoint *endpoint, struct peer *peer);
union ip_address socket_near_end(int socket);
double socket_silence(struct ofi_endpoint *endpoint, struct peer *peer);
bool socket_reset(struct ofi_endpoint *endpoint, struct peer *peer);
void socket_leave_all(struct ofi_endpoint *endpoint);

#endif
