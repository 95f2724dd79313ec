#include "ml/plan/compose.h"

#include "base/status.h"

#include <stdlib.h>

/* A buffer is worth this many stripes, whatever its size. */
enum { STRIPES_PER_BUFFER = 16 };

static size_t in_fragment(const struct fragment *fragment, size_t length)
{
    return length > fragment->offset ? min_size(length - fragment->offset, fragment->bytes) : 0;
}

static bool in_window(const struct composer *composer, int position)
{
    const struct fragment *fragment = composer->fragment;
    return position >= fragment->first && position < fragment->first + fragment->count;
}

/* The window is over the ranks that have a block of their own: the receivers if the input is in
 * blocks, and otherwise the senders. */
static struct piece piece_of(const struct composer *composer, struct span buffer,
                             const struct blocks *blocks, int rank, int sender, int receiver)
{
    int owner = family_traits[composer->shape->family].in_blocks ? receiver : sender;
    bool covered = in_window(composer, composer->builder.tree->position_of[owner]);
    return (struct piece){span_at(buffer, block_offset(blocks, rank)),
                          covered ? in_fragment(composer->fragment, block_bytes(blocks, rank)) : 0};
}

struct piece input_for(const struct composer *composer, int rank)
{
    return piece_of(composer, span_in(), &composer->shape->in, rank, composer->builder.rank, rank);
}

struct piece output_from(const struct composer *composer, int rank)
{
    return piece_of(composer, span_out(), &composer->shape->out, rank, rank,
                    composer->builder.rank);
}

struct span leader_area(struct builder *builder, size_t bytes)
{
    return builder->node->size > 1 ? own_slot(builder) : plan_scratch(builder, bytes);
}

static size_t *uneven_starts(const struct composer *composer, const size_t *lengths)
{
    const struct sbgp_tree *tree = composer->builder.tree;
    size_t *starts = calloc((size_t)tree->ranks + 1, sizeof *starts);
    for (int position = 0; starts && position < tree->ranks; position++) {
        size_t length = in_window(composer, position) ? lengths[tree->rank_at[position]] : 0;
        starts[position + 1] = starts[position] + in_fragment(composer->fragment, length);
    }
    return starts;
}

static void compose(struct composer *composer)
{
    static void (*const by_family[FAMILIES])(struct composer *) = {
        [FAMILY_BARRIER] = compose_allreduce, [FAMILY_BROADCAST] = compose_broadcast,
        [FAMILY_REDUCE] = compose_reduce,     [FAMILY_ALLREDUCE] = compose_allreduce,
        [FAMILY_SCAN] = compose_scan,         [FAMILY_GATHER] = compose_gather,
        [FAMILY_SCATTER] = compose_scatter,   [FAMILY_ALLGATHER] = compose_allgather,
        [FAMILY_ALLTOALL] = compose_alltoall, [FAMILY_REDUCE_SCATTER] = compose_reduce_scatter,
    };
    const struct shape *shape = composer->shape;
    struct builder *builder = &composer->builder;
    if (composer->selection->algorithm == ALGORITHM_DIRECT)
        compose_direct(composer);
    else if (gathers_operands(composer->selection))
        compose_in_order(composer);
    else if (relays_alltoall(composer->selection))
        compose_relayed_alltoall(composer);
    else
        by_family[shape->family](composer);

    if (shape->averages && (shape->family != FAMILY_REDUCE || builder->rank == shape->root)) {
        plan_wait(builder);
        plan_divide(builder, span_out(), output_from(composer, builder->rank).bytes);
    }
}

strata_status selection_plan(const struct selection *selection, const struct fragment *fragment,
                             int rank, struct plan *plan)
{
    const struct sbgp_tree *tree = selection->tree;
    const struct shape *shape = &selection->shape;
    int position = tree->position_of[rank];
    struct composer composer = {
        .builder = {.tree = tree,
                    .node = sbgp_node(tree, tree->node_at[position]),
                    .rank = rank,
                    .position = position,
                    .root =
                        family_has_root(shape->family) ? tree->position_of[shape->root] : NO_ROOT,
                    .element = shape->element,
                    .slot_bytes = fragment->slot_bytes,
                    .stripe_bytes = selection->buffer_bytes / STRIPES_PER_BUFFER},
        .selection = selection,
        .shape = shape,
        .fragment = fragment,
        .lineup = {fragment->bytes, fragment->first, fragment->count, NULL},
    };
    size_t *starts = NULL;
    if (selection->lineup_bytes && shape_shared_lengths(shape)) {
        starts = uneven_starts(&composer, shape_shared_lengths(shape));
        composer.builder.failed = !starts;
        composer.lineup.starts = starts;
    }
    if (!composer.builder.failed)
        compose(&composer);
    free(starts);
    if (!plan_finish(&composer.builder, fragment->acknowledged, plan))
        return FAIL_NO_MEMORY("a plan");
    return STRATA_OK;
}
