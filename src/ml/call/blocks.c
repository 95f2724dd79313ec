#include "ml/call/blocks.h"

#include "ml/call/buffers.h"

#include <stdlib.h>

/* One side of a call. */
struct side {
    const void *buffer;
    strata_datatype *datatype, *const *datatypes;
    const size_t *counts, *offsets;
    size_t count;     /* of each block, if there are no counts */
    const int *ranks; /* of each block; or NULL if they count up from `first_rank` */
    int first_rank, blocks;
    bool same_block;
};

strata_status block_is_too_long(const strata_call *call, int rank, size_t count, size_t offset,
                                size_t element)
{
    size_t most = PTRDIFF_MAX / element;
    if (count > most || offset > most)
        return REFUSE(call, "%zu elements are more than memory can hold",
                      count > most ? count : offset);
    return REFUSE(call, "the block of rank %d ends past what memory can hold", rank);
}

/* Adds what few calls have to a block that has been listed. */
static strata_status add_particulars(strata_team *team, const strata_call *call,
                                     const struct side *side, int index, struct block *block)
{
    if (side->datatypes && side->datatypes[index])
        block->place = place_of((void *)block->place.at, side->datatypes[index]);
    else if (side->datatypes && (uintptr_t)side->buffer <= (uintptr_t)STRATA_IN_PLACE)
        return REFUSE(call, "the buffer is NULL, and block %d has no datatype", index);
    if (block->place.datatype && datatype_bytes(block->place.datatype) == 0)
        return REFUSE(call, "the datatype of block %d has no bytes, but its count is not 0", index);
    if (side->ranks)
        block->edge = team->edges[block->rank] - 1;
    return block->edge > MOST_EDGES ? REFUSE(call, "rank %d is listed too often", block->rank)
                                    : STRATA_OK;
}

static inline __attribute__((always_inline)) strata_status
list_side(strata_team *team, const strata_call *call, const struct side *side, bool plain,
          size_t element, struct block_list *lists)
{
    const struct group *group = team->exec.group;
    struct place start = place_of(side->buffer, plain ? NULL : side->datatype);
    lists[OWN].count = lists[LOCAL].count = lists[REMOTE].count = 0;
    size_t end = 0;
    for (int i = 0; i < side->blocks; i++) {
        int rank = !plain && side->ranks ? side->ranks[i] : side->first_rank + i;
        size_t count = side->counts ? side->counts[i] : side->count;
        size_t offset = side->offsets ? side->offsets[i] : side->same_block ? 0 : end;
        if (!plain && side->ranks && rank >= 0)
            team->edges[rank]++;
        if (count == 0)
            continue;
        TRY(block_end(call, rank, count, offset, element, &end));
        if (!plain && rank < 0)
            continue;
        struct block_list *list = &lists[rank == group->rank          ? OWN
                                         : group->local_of[rank] >= 0 ? LOCAL
                                                                      : REMOTE];
        struct block *block = &list->at[list->count++];
        block->place = place_at(start, offset * element);
        block->bytes = count * element;
        block->rank = rank;
        block->edge = 0;
        block->offered = false;
        if (!plain)
            TRY(add_particulars(team, call, side, i, block));
    }
    return STRATA_OK;
}

static __attribute__((noinline)) strata_status
list_any_side(strata_team *team, const strata_call *call, const struct side *side, size_t element,
              struct block_list *lists)
{
    strata_status status = list_side(team, call, side, false, element, lists);
    for (int i = 0; side->ranks && i < side->blocks; i++)
        if (side->ranks[i] >= 0)
            team->edges[side->ranks[i]] = 0;
    return status;
}

static strata_status read_side(strata_team *team, const strata_call *call, const struct side *side,
                               struct vcall *vcall, enum direction direction)
{
    struct block_list *lists = vcall->blocks[direction];
    size_t element = vcall->prepared->element;
    if (UNLIKELY(side->ranks || side->datatype || side->datatypes)) {
        struct side copy = *side; /* so that the plain case keeps it in registers */
        TRY(list_any_side(team, call, &copy, element, lists));
    } else {
        TRY(list_side(team, call, side, true, element, lists));
    }
    if (LIKELY((uintptr_t)side->buffer > (uintptr_t)STRATA_IN_PLACE))
        return STRATA_OK;

    /* Only whether the side is used matters to the rules. */
    bool used = lists[OWN].count || lists[LOCAL].count || lists[REMOTE].count;
    bool sends = direction == SENDS;
    strata_call alone = *call;
    alone.in = alone.out = (void *)side->buffer;
    alone.in_datatype = alone.out_datatype = side->datatype;
    used &= side->buffer || !side->datatypes;
    return buffers_check(
        &alone, &(struct buffer_rules){.in_bytes = used && sends, .out_bytes = used && !sends},
        &(struct buffers){0});
}

/* ---- Which blocks each collective has ---- */

static inline struct side in_side(const strata_call *call, int blocks)
{
    bool each = collective_traits[call->collective].per_peer_types;
    bool uneven = collective_traits[call->collective].uneven;
    return (struct side){.buffer = call->in,
                         .datatype = each ? NULL : call->in_datatype,
                         .datatypes = each ? call->in_datatypes : NULL,
                         .counts = uneven ? call->in_counts : NULL,
                         .offsets = uneven ? call->in_offsets : NULL,
                         .count = call->count,
                         .blocks = blocks};
}

static inline struct side out_side(const strata_call *call, int blocks)
{
    bool each = collective_traits[call->collective].per_peer_types;
    bool uneven = collective_traits[call->collective].uneven;
    return (struct side){.buffer = call->out,
                         .datatype = each ? NULL : call->out_datatype,
                         .datatypes = each ? call->out_datatypes : NULL,
                         .counts = uneven ? call->out_counts : NULL,
                         .offsets = uneven ? call->out_offsets : NULL,
                         .count = call->count,
                         .blocks = blocks};
}

/* One block of the caller's `count`, for `ranks` ranks from `first`. */
static inline struct side one_block(const void *buffer, strata_datatype *datatype, size_t count,
                                    int first, int ranks)
{
    return (struct side){.buffer = buffer,
                         .datatype = datatype,
                         .count = count,
                         .first_rank = first,
                         .blocks = ranks,
                         .same_block = true};
}

static strata_status need_counts(const strata_call *call, const struct side *side)
{
    return side->counts || !side->blocks || !collective_traits[call->collective].uneven
               ? STRATA_OK
               : REFUSE(call, "%s", "the counts are NULL");
}

static bool blocks_mirror(const struct vcall *vcall)
{
    bool same = true;
    for (int reach = LOCAL; reach < REACHES; reach++) {
        const struct block_list *sends = &vcall->blocks[SENDS][reach];
        const struct block_list *receives = &vcall->blocks[RECEIVES][reach];
        same &= sends->count == receives->count;
        for (int i = 0; same && i < sends->count; i++)
            same = place_is(sends->at[i].place, receives->at[i].place) &&
                   sends->at[i].bytes == receives->at[i].bytes &&
                   sends->at[i].rank == receives->at[i].rank;
    }
    return same;
}

static strata_status read_alltoall(strata_team *team, const strata_call *call, struct vcall *vcall)
{
    struct side out = out_side(call, team->exec.group->size);
    vcall->in_place = call->in == STRATA_IN_PLACE;
    struct side in = vcall->in_place ? out : in_side(call, out.blocks);
    TRY(need_counts(call, &in));
    TRY(need_counts(call, &out));
    TRY(read_side(team, call, &out, vcall, RECEIVES));
    TRY(read_side(team, call, &in, vcall, SENDS));
    /* The same buffer with the same blocks is in place too. */
    vcall->in_place |= UNLIKELY(call->in == call->out) && blocks_mirror(vcall);
    return STRATA_OK;
}

/* In place, this rank's one block is its own among the many. */
static void copy_own_block(const struct group *group, struct vcall *vcall, enum direction to)
{
    const struct block_list *own = &vcall->blocks[!to][OWN];
    struct block_list *lists = vcall->blocks[to];
    lists[OWN].count = lists[LOCAL].count = lists[REMOTE].count = 0;
    for (int i = 0; own->count && i < (vcall->same_block ? group->size : 1); i++) {
        int rank = vcall->same_block ? i : group->rank;
        struct block_list *list = &lists[rank == group->rank          ? OWN
                                         : group->local_of[rank] >= 0 ? LOCAL
                                                                      : REMOTE];
        list->at[list->count] = own->at[0];
        list->at[list->count++].rank = rank;
    }
}

static strata_status read_gather(strata_team *team, const strata_call *call, struct vcall *vcall)
{
    const struct group *group = team->exec.group;
    bool all = vcall->same_block = family_of(call->collective) == FAMILY_ALLGATHER;
    struct side out = out_side(call, all || group->rank == call->root ? group->size : 0);
    TRY(need_counts(call, &out));
    TRY(read_side(team, call, &out, vcall, RECEIVES));
    if (out.blocks && call->in == STRATA_IN_PLACE) {
        copy_own_block(group, vcall, SENDS);
        return STRATA_OK;
    }
    struct side in =
        all ? one_block(call->in, call->in_datatype,
                        out.counts ? out.counts[group->rank] : out.count, 0, group->size)
            : one_block(call->in, call->in_datatype, call->count, call->root, 1);
    return read_side(team, call, &in, vcall, SENDS);
}

static strata_status read_scatter(strata_team *team, const strata_call *call, struct vcall *vcall)
{
    const struct group *group = team->exec.group;
    struct side in = in_side(call, group->rank == call->root ? group->size : 0);
    TRY(need_counts(call, &in));
    TRY(read_side(team, call, &in, vcall, SENDS));
    if (in.blocks && call->out == STRATA_IN_PLACE) {
        copy_own_block(group, vcall, RECEIVES);
        return STRATA_OK;
    }
    struct side out = one_block(call->out, call->out_datatype, call->count, call->root, 1);
    return read_side(team, call, &out, vcall, RECEIVES);
}

static strata_status read_neighborhood(strata_team *team, const strata_call *call,
                                       struct vcall *vcall)
{
    const strata_neighbors *neighbors = call->neighbors;
    struct side in = in_side(call, neighbors->destination_count);
    struct side out = out_side(call, neighbors->source_count);
    vcall->neighborhood = true;
    vcall->same_block = family_of(call->collective) == FAMILY_ALLGATHER;
    TRY(need_counts(call, &out));
    TRY(vcall->same_block ? STRATA_OK : need_counts(call, &in));
    if (vcall->same_block)
        in = one_block(call->in, call->in_datatype, call->count, 0, in.blocks);
    in.ranks = neighbors->destinations;
    out.ranks = neighbors->sources;
    TRY(read_side(team, call, &out, vcall, RECEIVES));
    return read_side(team, call, &in, vcall, SENDS);
}

static strata_status check_ranks(const strata_call *call, const int *ranks, int count, int size)
{
    if (count < 0 || (count && !ranks))
        return REFUSE(call, "a list of %d neighbours is NULL or negative", count);
    for (int i = 0; i < count; i++)
        if (ranks[i] >= size)
            return REFUSE(call, "neighbour %d is not in this team of %d", ranks[i], size);
    return STRATA_OK;
}

static strata_status check_neighbors(strata_team *team, const strata_call *call, int *room)
{
    const strata_neighbors *neighbors = call->neighbors;
    int size = team->exec.group->size;
    if (!neighbors)
        return REFUSE(call, "%s", "the neighbours are NULL");
    TRY(check_ranks(call, neighbors->sources, neighbors->source_count, size));
    TRY(check_ranks(call, neighbors->destinations, neighbors->destination_count, size));
    *room = max_int(neighbors->source_count, neighbors->destination_count);
    if (!team->edges)
        team->edges = calloc((size_t)size, sizeof *team->edges);
    return team->edges ? STRATA_OK : FAIL_NO_MEMORY("a call's neighbours");
}

strata_status blocks_read(strata_team *team, const strata_call *call,
                          const struct prepared *prepared, struct vcall **made)
{
    const struct collective_traits *traits = &collective_traits[call->collective];
    const struct group *group = team->exec.group;
    int room = group->size;
    if (traits->neighborhood)
        TRY(check_neighbors(team, call, &room));
    TRY(vcall_new(team->exec.context, room, made));
    struct vcall *vcall = *made;
    vcall->prepared = prepared;
    vcall->in_place = vcall->same_block = vcall->neighborhood = false;
    vcall->accepts_shorter =
        call->flags & STRATA_ACCEPT_SHORTER && !group->topology.settings.strict;
    /* The ranks of a rooted call must not wait for each other, and neighbours are few. */
    bool dense = group->nodes > 1 && traits->uneven && !traits->neighborhood &&
                 !family_has_root(traits->family);
    vcall->leader_limit = dense ? vcall_leader_limit(group) : 0;

    strata_status status = traits->neighborhood ? read_neighborhood(team, call, vcall)
                           : traits->family == FAMILY_ALLTOALL ? read_alltoall(team, call, vcall)
                           : traits->family == FAMILY_SCATTER  ? read_scatter(team, call, vcall)
                                                               : read_gather(team, call, vcall);
    if (status != STRATA_OK) {
        vcall_free(team->exec.context, vcall);
        *made = NULL;
    }
    return status;
}

void blocks_visit_datatypes(const struct vcall *vcall, void (*visit)(strata_datatype *))
{
    for (int list = 0; list < DIRECTIONS * REACHES; list++) {
        const struct block_list *blocks = &vcall->blocks[list / REACHES][list % REACHES];
        for (int i = 0; i < blocks->count; i++)
            if (blocks->at[i].place.datatype)
                visit(blocks->at[i].place.datatype);
    }
}

void blocks_sum_by_rank(const struct vcall *vcall, enum direction direction, size_t *sums)
{
    for (int reach = 0; reach < REACHES; reach++) {
        const struct block_list *blocks = &vcall->blocks[direction][reach];
        for (int i = 0; i < blocks->count; i++)
            sums[blocks->at[i].rank] += blocks->at[i].bytes;
    }
}
