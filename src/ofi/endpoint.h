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

enum transfer_kind {
    TRANSFER_SEND,
    TRANSFER_RECEIVE,
    TRANSFER_STASH, /* a receive into the stash */
    TRANSFER_PEEK,
    TRANSFER_GREETING,
};

/* Failures of our own, beside libfabric's positive codes. */
enum { ERROR_WRONG_LENGTH = -1, ERROR_ABANDONED = -2, ERROR_SEVERED = -3, ERROR_CLOSED = -4 };

TAILQ_HEAD(transfers, ofi_transfer);

/* The provider's socket to one peer. */
struct connection {
    bool met;       /* a greeting has passed, either way */
    bool confirmed; /* we have heard from the peer since the connection was last in doubt */
    double ask_at, ask_pause;    /* for the next greeting, while it is not confirmed */
    int socket;                  /* -1 until it is found */
    union ip_address far;        /* its other end */
    size_t room;                 /* what the kernel is sure to take at once */
    int unacknowledged;          /* sends that wait for the peer's word, for want of the socket */
    struct ofi_transfer *unsure; /* the send that did not fit */
};

/* Made at the first transfer with a rank. */
struct peer {
    int rank;
    fi_addr_t address;
    struct transfers posted;
    struct ofi_transfer *draining; /* the unsure send, once the provider has completed it */
    struct transfers queued[2];    /* sends and receives that the provider has refused so far */
    double refused_at, retry_at;
    bool backlogged;
    LIST_ENTRY(peer) backlog, known;
    LIST_HEAD(, stashed) stash;
    struct connection connection;
};

/* Shows that a connection works, and tells the peer which of the sockets it accepted is ours. */
struct greeting {
    uint64_t salt;
    int32_t rank;
    uint16_t port; /* as in a socket address; 0 says nothing */
    uint16_t wants_answer;
};

struct ofi_endpoint {
    struct fid_ep *ep; /* NULL once an abandoned transfer has cost the endpoint */
    struct fid_cq *cq;
    struct card *cards;  /* by rank */
    struct peer **peers; /* by rank */
    int rank, ranks;
    uint64_t tag_mask;
    uint64_t ended; /* counts the caller's transfers */
    LIST_HEAD(, peer) backlog, known;
    bool threads;
    pthread_mutex_t lock;

    struct {
        struct ofi_transfer peek;
        unsigned polls;
        uint64_t ended;            /* the count above, when it was last looked at */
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

/* endpoint.c */

/* Returns 0 or a positive error, as the functions below do. */
int peer_add(struct ofi_endpoint *endpoint, int rank);

bool out_of_descriptors(int wanted);

/* transfer.c */

void transfer_start(struct ofi_endpoint *endpoint, struct peer *peer,
                    struct ofi_transfer *transfer);
void transfer_end(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int error);
/* Says whether there were any. */
bool transfer_read_completions(struct ofi_endpoint *endpoint);
/* Closes the provider's endpoint, and fails every pending transfer. */
void transfer_close_all(struct ofi_endpoint *endpoint);
/* Cancels what is posted. Whatever then fails gives `error`. */
void transfer_condemn(struct ofi_endpoint *endpoint, struct peer *peer, int error);

/* stash.c */

/* Takes over a receive if its message is in the stash, or on its way there. */
bool stash_claim(struct ofi_endpoint *endpoint, struct peer *peer, struct ofi_transfer *receive);
void stash_arrived(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer);
/* Undoes stash_claim for a receive that is still pending, and says whether there was one. */
bool stash_disown(struct peer *peer, const struct ofi_transfer *receive);
void stash_relieve_stalls(struct ofi_endpoint *endpoint);
void stash_free(struct peer *peer);

/* tcp.c */

void tcp_listen(struct ofi_endpoint *endpoint);
void tcp_greeted(struct ofi_endpoint *endpoint, bool intact);
/* Fails the receives from a peer whose connection we have no descriptor to accept. */
void tcp_check_reachable(struct ofi_endpoint *endpoint, struct peer *peer);
/* Connects if need be, and decides when the send will count as done. */
int tcp_prepare_send(struct ofi_endpoint *endpoint, struct peer *peer, struct ofi_transfer *send);
/* Follows each prepared send, once it is over or was refused. */
void tcp_settle_send(struct peer *peer, const struct ofi_transfer *send, int error);
/* Says whether all that the provider has completed is now with the kernel. */
bool tcp_drain(struct ofi_endpoint *endpoint, struct peer *peer);
bool tcp_may_resend(const struct ofi_transfer *send, int error);
/* Resets the connection, so that the provider gives up its transfers. */
bool tcp_sever(struct ofi_endpoint *endpoint, struct peer *peer);
/* For when a call has failed, so that peers may be resetting their connections too. */
void tcp_doubt_all(struct ofi_endpoint *endpoint);
void tcp_take_leave(struct ofi_endpoint *endpoint);

#endif
