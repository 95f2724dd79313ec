/* What libfabric's `net` and `tcp` providers leave undone. */
#ifndef OFI_TCP_TCP_H
#define OFI_TCP_TCP_H

#include "ofi/core/endpoint.h"

extern const struct hooks tcp_hooks;

/* What the hooks keep for the endpoint. It starts as zeros. */
struct transport {
    bool one_subnet;
    bool hung_up; /* a peer has closed or reset a socket that is still open here */
    bool caught;  /* the last wildcard receive got a chunk */
    unsigned polls;
    uint64_t completions; /* the endpoint's count, at `looked_at` */
    double looked_at, hangups_at, moved_at, swept_at;
};

static inline struct transport *transport_of(struct ofi_endpoint *endpoint)
{
    return (struct transport *)endpoint->transport;
}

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

/* ---- wildcard.c ---- */

void wildcard_post_if_due(struct ofi_endpoint *endpoint);
void wildcard_completed(struct ofi_endpoint *endpoint, struct ofi_buffer *buffer,
                        const struct fi_cq_tagged_entry *entry);

/* ---- socket.c ---- */

/* Takes the socket that leads to the peer's `port`, or with 0 its listener, if there is just one.
 */
bool socket_find(struct ofi_endpoint *endpoint, struct peer *peer, in_port_t port);
bool socket_is_known(const struct ofi_endpoint *endpoint, struct peer *peer);
union ip_address socket_near_end(int socket);
bool socket_any_hung_up(struct ofi_endpoint *endpoint);
double socket_silence(struct ofi_endpoint *endpoint, struct peer *peer);
bool socket_reset(struct ofi_endpoint *endpoint, struct peer *peer);
void socket_leave_all(struct ofi_endpoint *endpoint);

#endif
