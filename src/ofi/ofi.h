/* Tagged messages between world ranks, over libfabric.
 *
 * libfabric is loaded by ofi_open and no sooner. A tag is any 64-bit value. No two messages in
 * flight to one rank have the same tag, so their order is free. */
#ifndef OFI_OFI_H
#define OFI_OFI_H

#include "base/settings.h"
#include "ofi/select/ip.h"

#include <stdatomic.h>
#include <sys/queue.h>

enum {
    OFI_EAGER_BYTES = 16 << 10, /* the longest message that needs nothing from its receiver */
    OFI_MAX_MESSAGE_BYTES = 4 << 20
};

enum { OFI_LISTED_LINKS = 6 };

struct ofi_endpoint;

/* What a rank can tell of its network without libfabric, so that all can choose alike. Ranks
 * exchange it, as they do addresses: neither holds a pointer or an uninitialised byte. */
struct ofi_interface_list {
    unsigned char bytes[128];
};

struct ofi_address {
    unsigned char bytes[320];
};

struct ofi_options {
    const struct settings *settings;
    int rank, ranks;
    const struct ofi_interface_list *interface_lists; /* by rank; only ofi_open reads them */
    const char *near_cards; /* the names of those local to this rank, between blanks; or NULL */
    bool one_host;          /* the nodes are virtual: stay on loopback */
    bool threads;           /* several threads will call at once */
    bool lazy;              /* open the endpoint only when this rank or a peer first needs it */
    bool any_lazy;          /* some rank of the job is; UDP must then pass between all */
};

void ofi_list_interfaces(const struct settings *settings, struct ofi_interface_list *mine);

/* For plain sockets before an interface has been chosen. A rank listens at the first one's address,
 * which stands for all of its own unless STRATA_INTERFACE is set. The second lists where another
 * rank may find that listener, best first, and gives their number. */
union ip_address ofi_listening_address(const struct settings *settings,
                                       const struct ofi_interface_list *mine);
int ofi_list_routes(const struct ofi_interface_list *mine, const struct ofi_interface_list *theirs,
                    const union ip_address *listener, union ip_address routes[OFI_LISTED_LINKS]);

strata_status ofi_open(const struct ofi_options *options, struct ofi_endpoint **endpoint,
                       struct ofi_address *mine);

/* For where UDP does not pass. Before any transfer with a lazy rank, all ranks call it and put
 * their new addresses in the table. */
strata_status ofi_open_now(struct ofi_endpoint *endpoint, struct ofi_address *mine);

/* Checks that everyone's addresses fit together, and connects to nobody. The table is by rank, and
 * must stay in place until ofi_close. */
strata_status ofi_meet(struct ofi_endpoint *endpoint, const struct ofi_address *addresses);

/* No transfer may be pending. NULL is ignored. */
void ofi_close(struct ofi_endpoint *endpoint);

struct ofi_description {
    const char *provider, *interface;
    const char *reason;  /* why these were chosen */
    union ip_address ip; /* where IP reaches this rank; AF_UNSPEC if nowhere */
    bool tcp;            /* the provider goes over sockets; alike on all ranks */
    /* NULL, or why the job is on TCP although every host has an RDMA fabric. ofi_meet sets it,
     * alike on all ranks. */
    const char *degraded;
};

const struct ofi_description *ofi_describe(const struct ofi_endpoint *endpoint);

/* Writes a line on the provider and interface that a job across hosts like this one would use, and
 * why. It loads libfabric, but opens no port. */
strata_status ofi_preview(const struct settings *settings, char *text, size_t capacity);

enum ofi_state { OFI_PENDING, OFI_DONE, OFI_FAILED };

struct ofi_table_entry {
    struct ofi_table_entry *next;
    uint64_t key;
};

/* A second place for a receive, which takes the message if that fits. */
struct ofi_aside {
    void *data;
    size_t bytes;
    bool or_exact; /* a longer one must fill the first place */
};

#define NO_ASIDE ((struct ofi_aside){NULL, 0, false})

/* One send or receive. The caller owns it, and keeps it and its data in place while it is pending.
 * Posting fills in all of it. */
struct ofi_transfer {
    _Atomic int state;
    int peer;
    uint64_t tag;
    bool sends;
    /* The rest is private. */
    bool assured, at_most;
    bool matched; /* a receive has heard of its message */
    bool unsure;  /* its chunks may come when no direct receive awaits them */
    int error;
    char *data;
    size_t bytes;  /* of a receive: the room, and once it is matched the message's length */
    size_t length; /* of the message that a receive has met */
    struct ofi_aside aside;
    size_t moved; /* the bytes that have been put in buffers, or received */
    LIST_HEAD(, ofi_buffer) buffers;
    union {
        TAILQ_ENTRY(ofi_transfer) link; /* of a send, among those that have more to cut */
        struct ofi_table_entry entry;   /* of a receive */
    };
};

/* Neither waits, and neither refuses: what the provider cannot take yet is queued. A send that is
 * done reaches its peer with no further call here. Once two ranks are connected, a send of up to
 * OFI_EAGER_BYTES needs nothing from its receiver while the network has room for it. A receive
 * fails unless exactly `bytes` come. */
void ofi_send(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int peer, uint64_t tag,
              const void *data, size_t bytes);
void ofi_receive(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int peer,
                 uint64_t tag, void *data, size_t bytes);

/* As ofi_receive, but a shorter message will do. `aside` may be empty, and has fewer bytes. */
void ofi_receive_at_most(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int peer,
                         uint64_t tag, void *data, size_t bytes, struct ofi_aside aside);

/* The length of the message, once its receive is done or has failed with OFI_WRONG_LENGTH. */
static inline size_t ofi_received(const struct ofi_transfer *transfer) { return transfer->length; }

/* As ofi_send, for a message that must fail here if a broken connection loses it. */
void ofi_send_assured(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int peer,
                      uint64_t tag, const void *data, size_t bytes);

/* For a message that the peer still awaits, and whose send is done or will never start. If the
 * message is on its way, this has no effect. Otherwise it fails the peer's receive. */
void ofi_send_loss_probe(struct ofi_endpoint *endpoint, int peer, uint64_t tag);

static inline enum ofi_state ofi_state(const struct ofi_transfer *transfer)
{
    return (enum ofi_state)atomic_load_explicit(&transfer->state, memory_order_acquire);
}

enum ofi_failure_kind {
    OFI_OTHER_FAILURE,
    OFI_WRONG_LENGTH, /* the message is too long, or ofi_receive got a shorter one */
    OFI_NEVER_SENT    /* a loss probe came in its place, over a connection that has lost nothing */
};

enum ofi_failure_kind ofi_failure_kind(const struct ofi_transfer *transfer);

/* Why a transfer failed, as a phrase. */
const char *ofi_failure(const struct ofi_transfer *transfer);

/* Polls once, and says whether any transfer ended. Polling alone gets every matched pair through,
 * whatever messages that nobody has asked for yet lie before it on the wire. */
bool ofi_progress(struct ofi_endpoint *endpoint);

/* Ends a pending transfer, whatever its peer does: afterwards neither it nor its data is touched.
 * That takes no time and harms no other transfer, unless a dead link has cut a long message on TCP
 * in two. Then it waits until about a second after `since`, on the clock of seconds_now, and resets
 * that connection. */
void ofi_cancel(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, double since);

/* Ends a pending receive of no bytes at once, at no cost to any connection. The caller may then
 * free the transfer, and the endpoint drops the message when it comes. */
void ofi_discard(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer);

/* How many messages, or chunks of them, have come from a peer with no receive to take them, and
 * have a tag from `first` to `last`. It walks all unexpected messages. */
size_t ofi_count_unexpected(struct ofi_endpoint *endpoint, int peer, uint64_t first, uint64_t last);

#endif
