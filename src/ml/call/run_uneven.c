/* The fast paths of uneven calls. On one node, a call whose blocks are all short goes straight from
 * its counts to its table and back, without a list of blocks. Peers cannot tell, and if one is late
 * or disagrees, the executor takes the call over. */
#include "base/sized.h"
#include "ml/call/blocks.h"
#include "ml/call/prepare.h"
#include "ml/call/run.h"
#include "ml/exec/vcall_table.h"

#define INLINE static inline __attribute__((always_inline))

/* ---- With a list of blocks ---- */

static __attribute__((noinline)) strata_status run_listed(strata_team *team,
                                                          const strata_call *given,
                                                          const struct prepared *prepared,
                                                          bool has_sent)
{
    struct exec *exec = &team->exec;
    const strata_call *call = given;
    strata_call known;
    struct vcall *vcall;
    if (UNLIKELY(call->size != sizeof known)) {
        memset(&known, 0, sizeof known);
        call = memcpy(&known, call, FIRST_SIZE_strata_call);
    }
    if (!has_sent && !prepared->is_vcall)
        return run_checked(team, given);
    strata_status status = blocks_read(team, call, prepared, &vcall);
    if (UNLIKELY(status != STRATA_OK))
        return has_sent ? run_to_end(team, status) : run_checked(team, given);

    if (has_sent) {
        status = vcall_take_over(exec, vcall);
    } else {
        exec_begin_call(exec, &prepared->identity);
        team->algorithm = vcall_algorithm(vcall);
        status = vcall_run(exec, vcall, exec->context->spin_polls);
    }
    if (status != STRATA_OK || exec->vcall)
        status = run_to_end(team, status);
    vcall_free(exec->context, vcall);
    return status;
}

/* ---- Without one ---- */

/* The blocks of ranks `first` to `end` - 1, or with no counts one block for each of them. */
struct side {
    char *buffer;
    const size_t *counts, *offsets;
    size_t count;
    int first, end;
};

struct layout {
    size_t entries, bytes; /* of the blocks of other ranks */
    char *own;
    size_t own_count;
};

/* Far beyond any buffer, and yet no element of a short block can make it overflow. */
#define MOST_OFFSET ((size_t)1 << 48)

INLINE size_t count_at(const struct side *side, int rank)
{
    return side->counts ? side->counts[rank] : side->count;
}

/* `next` starts at 0. */
INLINE size_t offset_at(const struct side *side, int rank, size_t *next)
{
    size_t offset = !side->counts ? 0 : side->offsets ? side->offsets[rank] : *next;
    *next = offset + count_at(side, rank);
    return offset;
}

/* Says whether all blocks are short and plainly valid. */
INLINE bool measure(const struct side *side, int self, size_t element, size_t eager,
                    struct layout *layout)
{
    size_t next = 0, faults = 0;
    *layout = (struct layout){0};
    for (int rank = side->first; rank < side->end; rank++) {
        size_t count = count_at(side, rank), offset = offset_at(side, rank, &next);
        faults |= count / (2 * MOST_EAGER_BYTES) | offset / MOST_OFFSET | (count * element > eager);
        if (rank == self) {
            layout->own = (char *)((uintptr_t)side->buffer + offset * element);
            layout->own_count = count;
        } else if (count) {
            layout->entries++;
            layout->bytes = (side->counts ? layout->bytes : 0) + vcall_padded(count * element);
        }
    }
    return !faults &&
           (side->first == side->end || (uintptr_t)side->buffer > (uintptr_t)STRATA_IN_PLACE);
}

INLINE void copy_blocks(const struct side *side, int self, size_t element, char *to)
{
    size_t next = 0;
    for (int rank = side->first; rank < side->end; rank++) {
        size_t bytes = count_at(side, rank) * element,
               offset = offset_at(side, rank, &next) * element;
        if (rank == self || !bytes)
            continue;
        if (LIKELY(bytes < SM_EXPORT_BYTES))
            memcpy(to, side->buffer + offset, bytes);
        else
            sm_export(to, side->buffer + offset, bytes, false);
        if (!side->counts)
            break;
        to += vcall_padded(bytes);
    }
}

INLINE void list_blocks(struct exec *exec, const struct side *side, size_t element,
                        struct entry *entry, size_t at)
{
    for (int rank = side->first; rank < side->end; rank++) {
        size_t bytes = count_at(side, rank) * element;
        if (rank == exec->ring.local_rank || !bytes)
            continue;
        sm_add_reader(&exec->ring, rank);
        *entry++ = (struct entry){bytes, (uint32_t)at, table_key(rank, 0)};
        at += side->counts ? vcall_padded(bytes) : 0;
        exec->unreceived += bytes;
    }
}

INLINE strata_status send_blocks(struct exec *exec, const struct side *side, size_t element,
                                 struct layout layout)
{
    const struct fragment_state *state = &exec->lone;
    char *slot = state->base[SPACE_SLOT] + exec->ring.own_row;
    struct table_room room;
    size_t at = table_blocks_at(layout.entries, layout.bytes);
    for (int rank = side->first; !table_fits_slot(at + layout.bytes) && rank < side->end; rank++)
        if (count_at(side, rank))
            sm_add_reader(&exec->ring, rank);
    TRY(table_find_room(exec, slot, at + layout.bytes, &room));
    copy_blocks(side, exec->ring.local_rank, element, room.data + at);
    table_begin((struct table *)room.data, state->stamp, layout.entries);
    list_blocks(exec, side, element, ((struct table *)room.data)->entries, at);
    sm_set_buffer(slot, room.buffer);
    sm_publish(slot, state->stamp, STAGE_BLOCKS);
    return STRATA_OK;
}

/* Says whether every block came soon, and was as long as expected. */
INLINE bool receive_blocks(struct exec *exec, const struct side *side, size_t element)
{
    const struct fragment_state *state = &exec->lone;
    int self = exec->ring.local_rank, spins = exec->context->spin_polls;
    size_t next = 0, received = 0;
    for (int rank = side->first; rank < side->end; rank++) {
        size_t bytes = count_at(side, rank) * element,
               offset = offset_at(side, rank, &next) * element;
        char *slot = state->base[SPACE_SLOT] + (size_t)rank * exec->ring.row_bytes, *room;
        if (rank == self || !bytes)
            continue;
        for (; !table_poll(slot, state->stamp, bytes); cpu_relax()) {
            if (spins-- <= 0)
                return false;
            if (bytes > SM_SMALL_BYTES)
                sm_pool_prefetch(&exec->context->pool, SM_PREFETCH_IN_WAIT);
        }
        if (table_room_of(exec, slot, &room) != STRATA_OK)
            return false;
        struct entry entry = table_find((const struct table *)room, state->stamp, self, 0);
        if (entry.length != bytes)
            return false;
        memcpy(side->buffer + offset, room + entry.at, bytes);
        exec->ring.known_done[rank] = state->number;
        received += bytes;
    }
    exec->unreceived -= received;
    return true;
}

INLINE strata_status run_short(strata_team *team, const strata_call *call,
                               const struct prepared *prepared,
                               const struct call_identity *identity, struct side in,
                               struct side out)
{
    struct exec *exec = &team->exec;
    size_t element = prepared->element, eager = table_eager_bytes(exec);
    struct layout sends, receives;
    if (UNLIKELY(!measure(&in, exec->ring.local_rank, element, eager, &sends) ||
                 !measure(&out, exec->ring.local_rank, element, eager, &receives) ||
                 sends.own_count != receives.own_count || !sm_ready(&exec->ring, 1)))
        return run_listed(team, call, prepared, false);
    exec_begin_call(exec, identity);
    exec_take_slots(exec, &exec->lone, 1);
    team->algorithm = ALGORITHM_DIRECT;
    strata_status status = send_blocks(exec, &in, element, sends);
    if (UNLIKELY(status != STRATA_OK))
        return run_to_end(team, status);
    if (sends.own_count)
        memmove(receives.own, sends.own, sends.own_count * element);
    if (UNLIKELY(!receive_blocks(exec, &out, element)))
        return run_listed(team, call, prepared, true);
    sm_finish(&exec->ring, exec->lone.after);
    if (sends.bytes > SM_SMALL_BYTES)
        sm_pool_prefetch(&exec->context->pool, SM_PREFETCH_AFTER_CALL);
    return STRATA_OK;
}

INLINE struct side all_of(const void *buffer, const size_t *counts, const size_t *offsets,
                          int ranks)
{
    if (!counts)
        __builtin_unreachable();
    return (struct side){(char *)buffer, counts, offsets, 0, 0, ranks};
}

INLINE struct side one_for(const void *buffer, size_t count, int first, int end)
{
    return (struct side){(char *)buffer, NULL, NULL, count, first, end};
}

#define PATH static __attribute__((noinline)) strata_status

PATH run_alltoallv(strata_team *team, const strata_call *call, const struct prepared *prepared)
{
    int ranks = team->exec.ring.local_size;
    if (!call->out_counts || call->in == STRATA_IN_PLACE || !call->in_counts)
        return run_listed(team, call, prepared, false);
    return run_short(team, call, prepared, &prepared->identity,
                     all_of(call->in, call->in_counts, call->in_offsets, ranks),
                     all_of(call->out, call->out_counts, call->out_offsets, ranks));
}

PATH run_gatherv(strata_team *team, const strata_call *call, const struct prepared *prepared)
{
    int ranks = team->exec.ring.local_rank == call->root ? team->exec.ring.local_size : 0;
    if (!call->out_counts && ranks)
        return run_listed(team, call, prepared, false);
    return run_short(
        team, call, prepared, &prepared->identity,
        one_for(call->in, call->count, call->root, call->root + 1),
        all_of(call->out, ranks ? call->out_counts : &call->count, call->out_offsets, ranks));
}

PATH run_scatterv(strata_team *team, const strata_call *call, const struct prepared *prepared)
{
    int ranks = team->exec.ring.local_rank == call->root ? team->exec.ring.local_size : 0;
    if (!call->in_counts && ranks)
        return run_listed(team, call, prepared, false);
    return run_short(
        team, call, prepared, &prepared->identity,
        all_of(call->in, ranks ? call->in_counts : &call->count, call->in_offsets, ranks),
        one_for(call->out, call->count, call->root, call->root + 1));
}

PATH run_allgatherv(strata_team *team, const strata_call *call, const struct prepared *prepared)
{
    const struct group *group = team->exec.group;
    struct call_identity identity = prepared->identity;
    const void *in = call->in;
    if (!call->out_counts)
        return run_checked(team, call);
    if (in == STRATA_IN_PLACE && call->out_offsets && (uintptr_t)call->out > (uintptr_t)in)
        in = (void *)((uintptr_t)call->out + call->out_offsets[group->rank] * prepared->element);
    identity_add_counts(&identity, call->out_counts, group->size);
    return run_short(team, call, prepared, &identity,
                     one_for(in, call->out_counts[group->rank], 0, group->size),
                     all_of(call->out, call->out_counts, call->out_offsets, group->size));
}

strata_status run_uneven(strata_team *team, const strata_call *call)
{
    strata_type type =
        collective_traits[call->collective].per_peer_types ? STRATA_BYTE : call->type;
    const struct prepared *prepared = cache_find(
        team->cache, TEAM_CACHE_BITS, call_key(call->collective, 0, type, call->op, call->root, 0));
    if (UNLIKELY(!prepared || prepared->always_checked || prepared->algorithm_is_chosen))
        return run_checked(team, call);
    switch (team->exec.group->nodes == 1 ? call->collective : STRATA_BARRIER) {
    case STRATA_ALLTOALLV: return run_alltoallv(team, call, prepared);
    case STRATA_GATHERV: return run_gatherv(team, call, prepared);
    case STRATA_SCATTERV: return run_scatterv(team, call, prepared);
    case STRATA_ALLGATHERV: return run_allgatherv(team, call, prepared);
    default: return run_listed(team, call, prepared, false);
    }
}
