/* The endpoint's insides. Everything here runs under its lock.
 *
 * Ranks exchange untagged packets, which land in buffers that the receiver keeps posted. The
 * receiver matches them to receives in its own hash tables, so a pending receive or an unexpected
 * message costs the provider nothing.
 *
 * A short message goes in packets. A longer one goes in chunks: the sender copies each to a buffer
 * and announces it, and the receiver fetches it by an RMA read and releases it. It does so whether
 * or not its receive has been posted, so that no message holds up another. The provider thus sees
 * only the endpoint's own buffers, which are registered once and stay mapped. No registration can
 * go stale, and a transfer is cancelled by leaving its buffers behind. The provider's own protocols
 * for long messages go unused, as those of `ofi_rxm` crash when a peer dies half-way.
 *
 * TCP needs no registration, and a second packet would cost it dearly. There a chunk is a tagged
 * message that describes itself in its tag and remote CQ data, and goes direct: from and to the
 * caller's memory. The hooks take in the chunks that no direct receive awaits. */
#ifndef OFI_CORE_ENDPOINT_H
#define OFI_CORE_ENDPOINT_H

#include "base/util.h"
#include "ofi/core/table.h"
#include "ofi/select/monitor.h"

#include <pthread.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

/* The structure that has this member, or NULL. */
#define CONTAINER(pointer, type, member) ((type *)container_at(pointer, offsetof(type, member)))

static inline void *container_at(void *member, size_t offset)
{
    return member ? (char *)member - offset : NULL;
}

/* Failures of our own. Functions that return an int give 0, one of these, or libfabric's code made
 * positive. */
enum {
    ERROR_WRONG_LENGTH = -1,
    ERROR_CANCELLED = -2,
    ERROR_LOST = -3,
    ERROR_NEVER_SENT = -4,
    ERROR_NO_ENDPOINT = -5
};

enum {
    PACKET_BYTES = 8 << 10,  /* off TCP; with the header, within the eager limit of `ofi_rxm` */
    CHUNK_BYTES = 256 << 10, /* the most that is copied through one buffer */
    SIZE_CLASSES = 17 /* of buffers: the powers of two from 64 bytes to the longest message */
};

/* ---- What ranks send each other ---- */

/* What struct ofi_address holds. */
struct address {
    uint64_t salt; /* random, and in every packet sent to this rank: other jobs lack it */
    uint8_t family, rails, name_bytes; /* a lazy rank publishes no rails */
    bool misses_rdma;
    char provider[24];
    union ip_address resolver;
    unsigned char names[RAIL_NAMES_BYTES]; /* libfabric's, one for each rail */
};

enum packet_kind {
    PACKET_MESSAGE,
    PACKET_ANNOUNCEMENT, /* its payload is a struct chunk */
    PACKET_RELEASE,      /* of the chunk with this tag and offset */
    PACKET_LOSS_PROBE,
    PACKET_HANDSHAKE /* for the hooks */
};

struct header {
    uint64_t salt, tag;
    int32_t source;
    uint32_t bytes; /* of the whole message */
    uint32_t offset;
    uint16_t kind;
    uint16_t broken; /* as the sender's struct peer says */
};

struct chunk {
    uint64_t address, key; /* for the read */
    uint32_t offset, bytes;
};

/* What a chunk that is not announced says of itself, as remote CQ data. */
union label {
    uint64_t cq_data;
    struct {
        uint64_t source : 23;
        uint64_t bytes : 23;     /* of the whole message */
        uint64_t lines : 17;     /* the offset, in cache lines */
        uint64_t top_of_tag : 1; /* `net` keeps that bit of a tag for itself */
    };
};

static inline union label label_for(int source, uint64_t tag, size_t bytes, size_t offset)
{
    return (union label){.source = (uint64_t)source,
                         .bytes = bytes,
                         .lines = offset / CACHE_LINE,
                         .top_of_tag = tag >> 63};
}

/* Turns the other 63 bits of the tag into the chunk's tag on the wire, and back. That covers the
 * length, so a message never lands in a receive that is too short. */
static inline uint64_t scramble(uint64_t tag, uint64_t salt, union label label)
{
    return (tag ^ hash_word(salt, label.cq_data)) << 1 >> 1;
}

/* ---- State ---- */

enum role {
    SENDS_PACKET,
    SENDS_CHUNK,
    RECEIVES_PACKET,
    FETCHES_CHUNK,
    RELEASES_CHUNK,
    RECEIVES_DIRECT,
    RECEIVES_WILDCARD,
    HOLDS_UNEXPECTED,
    DISCARDS_MESSAGE
};

/* One operation of the provider, and the memory for it. */
struct ofi_buffer {
    struct fi_context2 context; /* first, so that a completion points to the whole */
    enum role role;
    int rail;
    bool posted;
    bool counted;      /* in the peer's `chunks_copied` */
    bool acknowledged; /* the send is done only once it has arrived */
    bool oversized;    /* the hooks are not sure that the kernel has room for it */
    bool withdrawn;    /* fi_cancel has been called */
    struct peer *peer;
    struct ofi_transfer *owner; /* or NULL */
    struct slab *slab;          /* NULL if it is on the heap */
    char *data;                 /* the payload, or the caller's memory */
    LIST_ENTRY(ofi_buffer) sibling;
    TAILQ_ENTRY(ofi_buffer) link;
    struct ofi_table_entry entry;
    struct chunk chunk; /* which part of its message the data is */
    struct header header;
    char payload[];
};

TAILQ_HEAD(buffers, ofi_buffer);

static inline bool is_direct(const struct ofi_buffer *buffer)
{
    return buffer->data != buffer->payload;
}

/* Made at the first transfer with a rank. */
struct peer {
    struct ofi_table_entry entry;
    int rank, rails; /* none until its address is known */
    bool resolved;   /* each of the two has the other's address */
    LIST_ENTRY(peer) in_unresolved;
    double ask_at, ask_pause;
    struct address address;
    fi_addr_t handles[MAX_RAILS];
    bool broken;                      /* the connection may have lost a message */
    struct buffers queued;            /* operations that the provider has yet to take */
    struct buffers lent;              /* chunks that are announced, and not yet released */
    TAILQ_HEAD(, ofi_transfer) uncut; /* long sends with bytes that are in no chunk yet */
    int chunks_copied;                /* and not yet completed */
    int fetches;                      /* of its chunks, that are under way */
    uint32_t chunks_cut;
    double refused_at, retry_at;
    bool backlogged;
    LIST_ENTRY(peer) backlog;
    max_align_t connection[]; /* the hooks' */
};

/* libfabric's objects on one network card. Rail i talks to the peer's rail i. */
struct rail {
    struct fid_ep *ep;
    struct fid_cq *cq;
    struct fid_av *av;
    struct fid_domain *domain;
    struct fid_fabric *fabric;
    size_t packets_posted;
};

struct ofi_endpoint {
    const struct hooks *hooks; /* NULL off TCP */
    bool threads;
    bool enabled, failed_to_open;
    bool lazy; /* its published address has no rails */
    int rank, ranks;
    size_t packet_bytes;  /* the longest message that is one packet */
    uint64_t ended;       /* counts the caller's transfers */
    uint64_t completions; /* counts those that moved something */
    unsigned sends_since_poll;
    int unsure_receives;
    bool gets_shorter_chunks; /* until a long message has been shorter than its room, none is
                                 expected */
    int unacknowledged;       /* posted sends that did not wait for their completions */
    int fetches;              /* of all peers' chunks */
    struct table peers;       /* by rank */
    struct table receives;    /* pending, by tag */
    struct table messages;    /* buffers that hold or discard one, by tag */
    struct buffers announcements, loss_probes; /* heard, and not yet acted on */
    LIST_HEAD(, peer) backlog, unresolved;
    int resolver; /* a UDP socket, or -1 if no rank is lazy */
    unsigned resolver_polls;
    double resolver_read_at;
    struct address own;
    struct port_range ports;
    struct buffers spare[SIZE_CLASSES];
    SLIST_HEAD(, slab) slabs;
    uint64_t next_key;
    struct rail rails[MAX_RAILS];
    pthread_mutex_t lock;
    const struct ofi_address *addresses; /* by rank */
    struct provider provider;
    struct monitor monitor;
    struct ofi_description description;
    max_align_t transport[]; /* the hooks' */
};

/* What a provider needs beyond libfabric's interface. */
struct hooks {
    size_t connection_bytes;
    /* Whether chunks may go direct, as `reset` could get the memory back. */
    bool (*allows_direct)(const struct ofi_endpoint *endpoint, struct peer *peer);
    /* Lowers *bytes to what the next direct chunk may have, or gives FI_EAGAIN. */
    int (*limit_chunk)(struct ofi_endpoint *endpoint, struct peer *peer, size_t *bytes);
    /* These go round each try to post a send. The first may refuse it. */
    int (*before_send)(struct ofi_endpoint *endpoint, struct ofi_buffer *buffer);
    void (*after_send)(struct ofi_buffer *buffer, int error);
    /* Hears of a send's completion, and says whether to post it again. */
    bool (*completed)(struct ofi_buffer *buffer, int error);
    void (*handshake)(struct ofi_endpoint *endpoint, const struct ofi_buffer *packet);
    void (*before_read)(struct ofi_endpoint *endpoint);
    /* Takes over a buffer that `before_read` posted. The entry is NULL if it got nothing. */
    void (*wildcard_completed)(struct ofi_endpoint *endpoint, struct ofi_buffer *buffer,
                               const struct fi_cq_tagged_entry *entry);
    /* The seconds since data last came from the peer; 0 if that cannot be told. */
    double (*silence)(struct ofi_endpoint *endpoint, struct peer *peer);
    /* Breaks the connection, so that the provider gives up the message that is half-way. */
    bool (*reset)(struct ofi_endpoint *endpoint, struct peer *peer);
    /* For when a call has failed, so that peers may be resetting their connections too. */
    void (*cancelled)(struct ofi_endpoint *endpoint);
    void (*closing)(struct ofi_endpoint *endpoint); /* if it was ever enabled */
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

/* ---- transfer.c ---- */

/* The caller may reuse the transfer as soon as this has changed its state. */
void transfer_end(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int error);
void transfer_attach(struct ofi_transfer *transfer, struct ofi_buffer *buffer);
/* Returns the former owner, or NULL. */
struct ofi_transfer *transfer_detach(struct ofi_buffer *buffer);

/* ---- pool.c ---- */

/* Each gives NULL when memory, or the right to register it, runs out. The provider must not be
 * given a buffer from the heap. */
struct ofi_buffer *pool_get(struct ofi_endpoint *endpoint, enum role role, size_t bytes);
struct ofi_buffer *pool_get_from_heap(enum role role, size_t bytes);
void pool_put(struct ofi_endpoint *endpoint, struct ofi_buffer *buffer);
void *pool_descriptor(const struct ofi_buffer *buffer);
/* Fills in where a peer can read the buffer's chunk. */
void pool_expose(const struct ofi_endpoint *endpoint, struct ofi_buffer *buffer);
/* The first comes after the endpoints are closed, and the second after their domains are. */
void pool_deregister(struct ofi_endpoint *endpoint);
void pool_unmap(struct ofi_endpoint *endpoint);

/* ---- peer.c ---- */

static inline struct peer *peer_find(const struct ofi_endpoint *endpoint, int rank)
{
    return CONTAINER(table_find(&endpoint->peers, (uint64_t)rank), struct peer, entry);
}

/* Walks all peers, from NULL to NULL. */
static inline struct peer *peer_after(const struct ofi_endpoint *endpoint, const struct peer *peer)
{
    return CONTAINER(table_after(&endpoint->peers, peer ? &peer->entry : NULL), struct peer, entry);
}

int peer_get(struct ofi_endpoint *endpoint, int rank, struct peer **peer);
/* Hands the peer's address to the provider. */
int peer_insert(struct ofi_endpoint *endpoint, struct peer *peer, const struct address *address);
/* For a peer that has shown that it has this rank's address. */
void peer_note_resolved(struct peer *peer);
/* As published at start-up. */
struct address peer_address(const struct ofi_endpoint *endpoint, int rank);
/* For a packet to the peer. */
struct header peer_header(const struct ofi_endpoint *endpoint, const struct peer *peer,
                          enum packet_kind kind, uint64_t tag, size_t bytes);
bool out_of_descriptors(int wanted);

/* ---- resolution.c ---- */

strata_status resolution_open(struct ofi_endpoint *endpoint, union ip_address ip);
void resolution_poll(struct ofi_endpoint *endpoint);

/* ---- send.c ---- */

void send_start(struct ofi_endpoint *endpoint, struct peer *peer, struct ofi_transfer *send);
void send_loss_probe(struct ofi_endpoint *endpoint, struct peer *peer, uint64_t tag);
void send_completed(struct ofi_endpoint *endpoint, struct ofi_buffer *buffer, int error);
void send_released(struct ofi_endpoint *endpoint, const struct ofi_buffer *packet);
/* Fetches an announced chunk, unless memory has run out. */
bool send_fetch(struct ofi_endpoint *endpoint, const struct ofi_buffer *announcement);
void send_retry_backlog(struct ofi_endpoint *endpoint);
/* Ends the send as soon as the provider holds none of the caller's memory. */
void send_fail(struct ofi_endpoint *endpoint, struct ofi_transfer *send, int error);

/* ---- receive.c ---- */

static inline struct ofi_transfer *receive_at(struct ofi_table_entry *entry)
{
    return CONTAINER(entry, struct ofi_transfer, entry);
}

static inline struct ofi_buffer *message_at(struct ofi_table_entry *entry)
{
    return CONTAINER(entry, struct ofi_buffer, entry);
}

static inline struct ofi_transfer *receive_find(const struct ofi_endpoint *endpoint, uint64_t tag)
{
    return receive_at(table_find(&endpoint->receives, tag));
}

void receive_start(struct ofi_endpoint *endpoint, struct ofi_transfer *receive);
/* As send_fail. */
void receive_fail(struct ofi_endpoint *endpoint, struct ofi_transfer *receive, int error);
void receive_discard(struct ofi_endpoint *endpoint, struct ofi_transfer *receive);
/* These take over a buffer: with a packet in it, or whose operation has completed. */
void receive_data(struct ofi_endpoint *endpoint, struct ofi_buffer *buffer);
void receive_loss_probe(struct ofi_endpoint *endpoint, struct ofi_buffer *packet);
void receive_fetched(struct ofi_endpoint *endpoint, struct ofi_buffer *buffer, int error);
void receive_direct_completed(struct ofi_endpoint *endpoint, struct ofi_buffer *buffer,
                              size_t bytes, int error);

/* ---- progress.c ---- */

/* Posts buffers for the packets of the rail at `index`, up to the number that it should have. */
int progress_post_packets(struct ofi_endpoint *endpoint, int index);
/* Says whether anything completed. */
bool progress_poll(struct ofi_endpoint *endpoint);

/* ---- cancel.c ---- */

void cancel_transfer(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, double since);
/* Gives what is still on its way a moment to arrive, before the endpoint closes. */
void cancel_await_quiet(struct ofi_endpoint *endpoint);

/* ---- rail.c ---- */

strata_status rails_open_domains(struct ofi_endpoint *endpoint);
/* Opens an endpoint on each, and completes `own`. The second is for a lazy rank's first transfer.
 */
strata_status rails_open(struct ofi_endpoint *endpoint);
int rails_open_late(struct ofi_endpoint *endpoint);
void rails_close(struct ofi_endpoint *endpoint);

#endif
