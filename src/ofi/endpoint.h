/* The endpoint's insides. Everything here runs under its lock. */
#ifndef OFI_ENDPOINT_H
#define OFI_ENDPOINT_H

#include "ofi/provider.h"

#include <pthread.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

/* What struct ofi_address holds. */
struct card {
    uint64_t salt; /* random, and mixed into every tag sent to this rank: other jobs lack it */
    uint8_t tag_bits, family, name_bytes;
    char provider[21];
    unsigned char name[96];
};

/* Failures of our own, beside libfabric's positive codes. */
enum {
    ERROR_WRONG_LENGTH = -1,
    ERROR_ABANDONED = -2,
    ERROR_LOST = -3,
    ERROR_CLOSED = -4,
    ERROR_NEVER_SENT = -5
};

TAILQ_HEAD(transfers, ofi_transfer);

enum { RECEIVES, SENDS }; /* as a transfer's `sends` says */

/* The provider's socket to one peer. */
struct connection {
    bool met;       /* a greeting has passed, either way */
    bool confirmed; /* we have heard from the peer since the connection was last in doubt */
    bool doubted;   /* ever, at either end */
    double ask_at, ask_pause;    /* for the next greeting, while it is not confirmed */
    int socket;                  /* -1 until it is found */
    union ip_address far;        /* its other end */
    size_t room;                 /* what the kernel is sure to take at once */
    int oversized;               /* sends that wait for the peer's word, for want of the socket */
    struct ofi_transfer *parted; /* the send with a piece posted and more to go */
};

/* Made at the first transfer with a rank. */
struct peer {
    int rank;
    fi_addr_t address;
    struct transfers posted;
    struct transfers queued[2]; /* RECEIVES and SENDS that the provider has refused so far */
    double refused_at, retry_at;
    bool backlogged;
    LIST_ENTRY(peer) backlog, known;
    TAILQ_HEAD(, parcel) parcels; /* oldest first */
    struct connection connection;
};

/* Shows that a connection works, and tells the peer which of the sockets it accepted is ours. */
struct greeting {
    uint64_t salt;
    int32_t rank;
    uint16_t port; /* as in a socket address; 0 says nothing */
    uint8_t wants_answer, doubted;
};

struct ofi_endpoint {
    struct fid_ep *ep; /* NULL once an abandoned transfer has cost the endpoint */
    struct fid_cq *cq;
    struct card *cards;  /* by rank */
    struct peer **peers; /* by rank */
    int rank, ranks;
    uint64_t tag_mask;
    uint64_t more_bit; /* in the tag of each piece but a message's last */
    size_t bounce_limit;
    uint64_t ended;  /* counts the caller's transfers */
    uint64_t pieces; /* counts those received that were not a message's last */
    LIST_HEAD(, peer) backlog, known;
    bool threads;
    pthread_mutex_t lock;

    struct {
        struct ofi_transfer peek;
        unsigned polls;
        uint64_t moves;            /* the sum of those counts, when it was last looked at */
        double moved_at, swept_at; /* when it last changed, and when all peers were last tried */
    } stall;

    bool one_subnet;
    bool listening; /* the receive for a greeting is posted */
    struct ofi_transfer greeting_receive;
    struct greeting greeting;

    uint64_t next_key;
    struct fid_av *av;
    struct fid_domain *domain;
    struct fid_fabric *fabric;
    struct provider provider;
    struct ofi_description description;
};

static inline void endpoint_lock(struct ofi_endpoint *endpoint)
{
    if (endpoint->threads)
        pthread_mutex_lock(&endpoint->lock);
}

static inline void endpoint_unlock(struct ofi_endpoint *endpoint)
{
    if (endpoint->threads)
        pthread_mutex_unlock(&endpoint->lock);
}

/* endpoint.c */

/* Returns 0 or a positive error, as the functions below do. */
int peer_add(struct ofi_endpoint *endpoint, int rank);

bool out_of_descriptors(int wanted);

/* transfer.c */

/* Hands the provider the rest of a transfer, or as much as it should have, or else queues it. */
void transfer_start(struct ofi_endpoint *endpoint, struct peer *peer,
                    struct ofi_transfer *transfer);
/* Takes note of the next piece of a receive, which is in place. */
void transfer_received(struct ofi_endpoint *endpoint, struct peer *peer,
                       struct ofi_transfer *receive, size_t bytes, uint64_t wire_tag);
void transfer_end(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int error);
/* Says whether there were any. */
bool transfer_read_completions(struct ofi_endpoint *endpoint);
void transfer_poll(struct ofi_endpoint *endpoint);

/* abandon.c */

/* Asks the provider to give up a posted transfer. If that works, it fails with `error`. */
void abandon_posted(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int error);
/* Gives the abandoned receives that the provider still has a moment to end. */
void abandon_await_receives(struct ofi_endpoint *endpoint);
/* Closes the provider's endpoint, and fails every pending transfer. */
void abandon_all(struct ofi_endpoint *endpoint);

/* parcel.c */

/* Starts a copy of `model` in a parcel. The owner, if any, ends when that does. Returns false
 * when out of memory. */
bool parcel_start(struct ofi_endpoint *endpoint, struct peer *peer,
                  const struct ofi_transfer *model, struct ofi_transfer *owner);
/* Makes a receive the owner of the parcel that has its next piece, and says whether one has. */
bool parcel_claim(struct ofi_endpoint *endpoint, struct peer *peer, struct ofi_transfer *receive);
void parcel_ended(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer);
/* Frees a pending transfer of its parcel. Returns the parcel's transfer, or NULL if it has none. */
struct ofi_transfer *parcel_disown(struct peer *peer, const struct ofi_transfer *owner);
void parcel_free_all(struct peer *peer);

/* stash.c */

void stash_relieve_stalls(struct ofi_endpoint *endpoint);

/* tcp.c */

void tcp_listen(struct ofi_endpoint *endpoint);
void tcp_greeted(struct ofi_endpoint *endpoint, bool intact);
/* Fails the receives from a peer whose connection we have no descriptor to accept. */
void tcp_check_reachable(struct ofi_endpoint *endpoint, struct peer *peer);
/* Connects if need be, and cuts the send's piece to what the kernel has room for. */
int tcp_prepare_send(struct ofi_endpoint *endpoint, struct peer *peer, struct ofi_transfer *send);
/* Follows each prepared piece, once it is over or was refused. */
void tcp_settle_send(struct peer *peer, const struct ofi_transfer *send, int error);
bool tcp_may_resend(const struct ofi_transfer *send, int error);
/* For when a call has failed, so that peers may be resetting their connections too. */
void tcp_doubt_all(struct ofi_endpoint *endpoint);

/* socket.c */

/* Takes the socket that leads to the peer's `port`, or with 0 its listener, if there is just one.
 */
bool socket_find(struct ofi_endpoint *endpoint, struct peer *peer, in_port_t port);
bool socket_is_known(const struct ofi_endpoint *endpoint, struct peer *peer);
union ip_address socket_near_end(int socket);
/* The seconds since data last came from the peer; 0 if that cannot be told. */
double socket_silence(const struct ofi_endpoint *endpoint, struct peer *peer);
/* Resets the connection, so that the provider gives up the message that is half-way. */
bool socket_reset(struct ofi_endpoint *endpoint, struct peer *peer);
void socket_leave_all(struct ofi_endpoint *endpoint);

#endif
