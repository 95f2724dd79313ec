#include "ml/call/uneven.h"

#include "ml/call/blocks.h"
#include "ml/call/prepare.h"

/* `lengths` has room for the offsets after it. */
static strata_status read_counts(const strata_call *call, int ranks, const size_t *counts,
                                 const size_t *offsets, size_t element, size_t *lengths,
                                 size_t *extent)
{
    size_t *starts = lengths + ranks;
    size_t end = 0;
    if (!counts)
        return REFUSE(call, "%s", "the counts are NULL");
    for (int rank = 0; rank < ranks; rank++) {
        size_t offset = offsets && counts[rank] ? offsets[rank] : end;
        TRY(block_end(call, rank, counts[rank], offset, element, &end));
        starts[rank] = offset * element;
        lengths[rank] = counts[rank] * element;
        *extent = max_size(*extent, end * element);
    }
    return STRATA_OK;
}

static struct blocks blocks_at(const struct group *group, struct prepared *prepared, int lengths)
{
    return (struct blocks){.lengths = uneven_vector(group, prepared, lengths),
                           .offsets = uneven_vector(group, prepared, lengths + 1)};
}

static strata_status read_vectors(const struct group *group, const strata_call *call,
                                  struct prepared *prepared, struct shape *shape)
{
    const struct family_traits *traits = &family_traits[shape->family];
    struct buffer_rules *rules = &prepared->buffers;
    bool is_root = group->rank == shape->root;
    bool mirrored = call->collective == STRATA_ALLTOALLV && call->in == STRATA_IN_PLACE;
    const size_t *in_offsets = traits->reduces ? NULL : call->in_offsets;
    if (traits->in_blocks && (is_root || !traits->from_root)) {
        shape->in = blocks_at(group, prepared, IN_LENGTHS);
        TRY(read_counts(call, group->size, mirrored ? call->out_counts : call->in_counts,
                        mirrored ? call->out_offsets : in_offsets, prepared->element,
                        uneven_vector(group, prepared, IN_LENGTHS), &rules->in_bytes));
    }
    if (traits->out_blocks && (is_root || !traits->to_root)) {
        shape->out = blocks_at(group, prepared, OUT_LENGTHS);
        if (call->collective == STRATA_COLLECT)
            rules->out_bytes = call->capacity;
        else
            TRY(read_counts(call, group->size, call->out_counts, call->out_offsets,
                            prepared->element, uneven_vector(group, prepared, OUT_LENGTHS),
                            &rules->out_bytes));
    }
    return STRATA_OK;
}

/* The side that has one block. Where the call has no count for it, or it is in place, the other
 * side's vector has its length. */
static strata_status read_own_block(const struct group *group, const strata_call *call,
                                    struct prepared *prepared, struct shape *shape)
{
    const struct family_traits *traits = &family_traits[shape->family];
    const struct blocks *many = traits->in_blocks ? &shape->in : &shape->out;
    const void *buffer = traits->in_blocks ? call->out : call->in;
    size_t bytes = block_bytes(many, group->rank);
    if (!shares_counts(call->collective) &&
        !(family_has_root(shape->family) && many->lengths && buffer == STRATA_IN_PLACE)) {
        TRY(block_end(call, group->rank, call->count, 0, prepared->element, &bytes));
        bytes *= prepared->element;
    }
    if (traits->in_blocks)
        prepared->buffers.out_bytes = shape->out.bytes = bytes;
    else
        prepared->buffers.in_bytes = shape->in.bytes = bytes;
    prepared->buffers.own_offset = traits->reduces ? 0 : block_offset(many, group->rank);
    return STRATA_OK;
}

static strata_status fill(struct group *group, const strata_call *call, struct prepared *prepared)
{
    struct shape shape = shape_of_prepared(group, prepared, 0);
    TRY(read_vectors(group, call, prepared, &shape));
    if (shape.family != FAMILY_ALLTOALL)
        TRY(read_own_block(group, call, prepared, &shape));
    else
        shape.in_place =
            buffers_are_one(call->in, call->in_datatype, call->out, call->out_datatype);
    if (!shares_counts(call->collective)) {
        /* It is selected later, but by then it is too late for a host to fall back. */
        prepared->selection.shape = shape;
        lock_take(&group->lock);
        strata_status status = selection_check(&group->topology, &shape);
        lock_release(&group->lock);
        return status;
    }
    for (int rank = 0; rank < group->size; rank++)
        shape.bytes = max_size(shape.bytes, shape_shared_lengths(&shape)[rank]);
    prepared->shifts = prepared->key.root_and_collective & KEY_IN_PLACE;
    return prepared_select(prepared, group, &shape);
}

static bool has_counts(const struct group *group, struct prepared *prepared,
                       const strata_call *call)
{
    bool gathers = call->collective == STRATA_ALLGATHERV;
    const size_t *counts = gathers ? call->out_counts : call->in_counts;
    const size_t *offsets = gathers ? call->out_offsets : NULL;
    struct blocks held = blocks_at(group, prepared, gathers ? OUT_LENGTHS : IN_LENGTHS);
    size_t end = 0;
    for (int rank = 0; counts && rank < group->size; rank++) {
        size_t offset = offsets && counts[rank] ? offsets[rank] : end;
        if (held.lengths[rank] / prepared->element != counts[rank] ||
            held.offsets[rank] / prepared->element != offset)
            return false;
        end = offset + counts[rank];
    }
    return counts;
}

static struct prepared *find_recent(strata_team *team, const strata_call *call, struct call_key key)
{
    for (int i = 0; i < RECENT_UNEVEN_CALLS; i++) {
        struct prepared *recent = team->recent_uneven[i];
        if (recent && memcmp(&recent->key, &key, sizeof key) == 0 &&
            has_counts(team->exec.group, recent, call))
            return recent;
    }
    return NULL;
}

strata_status uneven_prepare(strata_team *team, const strata_call *call,
                             const struct prepared *base, struct prepared **prepared)
{
    struct group *group = team->exec.group;
    *prepared = find_recent(team, call, base->key);
    if (*prepared) {
        prepared_hold(*prepared);
        return STRATA_OK;
    }
    struct prepared *made = *prepared =
        prepared_new(base->key, (size_t)group->size * UNEVEN_VECTORS);
    if (!made)
        return FAIL_NO_MEMORY("a call's counts");
    made->buffers = base->buffers;
    made->reducer = base->reducer;
    made->element = base->element;
    TRY(fill(group, call, made));
    if (shares_counts(call->collective)) {
        struct prepared **oldest = &team->recent_uneven[team->uneven_calls++ % RECENT_UNEVEN_CALLS];
        prepared_release(*oldest);
        prepared_hold(*oldest = made);
    }
    return STRATA_OK;
}
