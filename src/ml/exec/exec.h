/* The state in which one rank runs one team's calls, one call at a time. */
#ifndef ML_EXEC_EXEC_H
#define ML_EXEC_EXEC_H

#include "base/status.h"
#include "bcol/basesmuma/export.h"
#include "ml/exec/credit.h"
#include "ml/exec/group.h"
#include "ml/exec/place.h"
#include "ml/exec/workspace.h"

enum progress { PROGRESS_NONE, PROGRESS_SOME, PROGRESS_DONE };

enum { WATCHDOG_STATUS_BYTES = 1536 };

/* What a rank shows its local peers at all times. It outlasts the rank. */
struct status_block {
    _Alignas(CACHE_LINE) char watchdog[WATCHDOG_STATUS_BYTES];
    struct journal journal;
};

_Static_assert(sizeof(struct status_block) <= SM_STATUS_BYTES, "it must fit the ring");

struct exec {
    uint64_t calls;     /* that have started */
    uint64_t signature; /* of the team and all those calls */
    struct journal *journal;
    struct context *context;
    struct group *group;
    struct sm_ring ring;

    /* The running call is a prepared one, or a v-call. */
    const struct prepared *prepared;
    const struct op_reducer *reducer;
    uint64_t first_fragment;
    struct vcall *vcall;
    struct place in, out;
    struct workspace *workspace; /* NULL while it needs none, and then its state is `lone` */
    struct fragment_state lone;
    int oldest, active; /* of the fragments in flight */
    bool more;          /* `next` is still to start */
    bool planned;       /* and its plan is built */
    struct fragment next;

    struct credit credit;
    uint64_t id;    /* the same on all members */
    double timeout; /* in seconds; 0 is never */

    uint64_t messages_sent, bytes_sent;
    uint64_t unreceived;     /* of v-calls: the bytes sent less the bytes received */
    uint64_t shorter_blocks; /* that it has accepted */
};

static inline struct status_block *exec_status_of(const struct exec *exec, int local)
{
    return sm_status_block(&exec->ring, local);
}

static inline uint64_t exec_next_signature(const struct exec *exec,
                                           const struct call_identity *identity)
{
    return hash_word(exec->signature, identity->hash);
}

static inline void exec_begin_call(struct exec *exec, const struct call_identity *identity)
{
    exec->signature = exec_next_signature(exec, identity);
    journal_write(exec->journal, ++exec->calls, exec->signature, &identity->call);
}

/* Gives the next fragment its slots. sm_ready must have allowed it. */
static inline void exec_take_slots(struct exec *exec, struct fragment_state *state, int width)
{
    struct sm_ring *ring = &exec->ring;
    state->base[SPACE_SLOT] = sm_next_slot(ring);
    state->number = ring->next;
    state->stamp = sm_stamp(exec->signature, ring->next);
    sm_take_slots(ring, width);
    state->after = ring->next;
}

/* A tag's high bits are a hash of the team, the call's number and the sender. Its low bits count
 * fragments and channels up from a hash of the signature. So tags have no counter to wrap, and a
 * message from another job, team or call matches nothing; yet one that was sent in a call that
 * differs from ours can be told by its high bits. */
enum { TAG_LOW_BITS = 36 };
#define TAG_LOW_MASK ((UINT64_C(1) << TAG_LOW_BITS) - 1)

static inline uint64_t exec_first_tag(const struct exec *exec, int sender)
{
    return hash_word(hash_word(exec->id, exec->calls), (uint64_t)sender) & ~TAG_LOW_MASK;
}

static inline uint64_t exec_tag(const struct exec *exec, int sender, uint64_t fragment, int channel)
{
    uint64_t low = hash_word(exec->signature, (uint64_t)sender) +
                   (fragment << CHANNEL_BITS | (uint64_t)channel);
    return exec_first_tag(exec, sender) | (low & TAG_LOW_MASK);
}

static inline void exec_send(struct exec *exec, struct transfer *transfer, int rank, uint64_t tag,
                             const void *data, size_t bytes)
{
    transfer->rank = rank;
    transfer->active = true;
    ofi_send(exec->context->endpoint, &transfer->ofi, exec->group->members[rank], tag, data, bytes);
    exec->messages_sent++;
    exec->bytes_sent += bytes;
}

static inline void exec_receive(struct exec *exec, struct transfer *transfer, int rank,
                                uint64_t tag, void *data, size_t bytes)
{
    transfer->rank = rank;
    transfer->active = true;
    ofi_receive(exec->context->endpoint, &transfer->ofi, exec->group->members[rank], tag, data,
                bytes);
}

static inline void exec_receive_at_most(struct exec *exec, struct transfer *transfer, int rank,
                                        uint64_t tag, void *data, size_t bytes,
                                        struct ofi_aside aside)
{
    transfer->rank = rank;
    transfer->data = data;
    transfer->active = true;
    ofi_receive_at_most(exec->context->endpoint, &transfer->ofi, exec->group->members[rank], tag,
                        data, bytes, aside);
}

#endif
