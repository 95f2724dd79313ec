/* Cutting a call into fragments, and planning each. */
#include "base/status.h"
#include "bcol/basesmuma/basesmuma.h"
#include "ml/plan/algorithms.h"

#include <stdlib.h>

struct window_load {
    size_t longest;
    size_t unfinished; /* blocks with bytes at the fragment's offset or later */
};

static struct window_load window_load(const struct selection *selection,
                                      const struct fragment *fragment)
{
    const size_t *lengths = shape_shared_lengths(&selection->shape);
    if (!lengths)
        return (struct window_load){selection->shape.bytes, (size_t)fragment->count};
    struct window_load load = {0, 0};
    for (int position = fragment->first; position < fragment->first + fragment->count; position++) {
        size_t length = lengths[selection->tree->rank_at[position]];
        load.longest = max_size(load.longest, length);
        load.unfinished += length > fragment->offset;
    }
    return load;
}

static void size_fragment(const struct selection *selection, struct fragment *fragment,
                          struct window_load load)
{
    size_t piece = selection->piece_bytes;
    size_t copies = (size_t)selection->slot_copies;
    if (selection->packed_room && load.unfinished) {
        /* Blocks that have ended leave their room to the others. */
        piece = max_size(piece, whole_elements(selection->packed_room / load.unfinished,
                                               selection->shape.element));
        copies *= load.unfinished;
    }
    fragment->bytes = min_size(piece, load.longest - fragment->offset);
    fragment->last = fragment->first + fragment->count == selection->tree->ranks &&
                     fragment->offset + fragment->bytes == load.longest;
    size_t aligned = sm_aligned(fragment->bytes);
    fragment->slot_bytes = copies * (selection->needs.aligns ? aligned : fragment->bytes);
    if (selection->needs.doubles_small && 2 * aligned <= THINNEST_PIECE)
        fragment->slot_bytes = 2 * aligned;
}

bool selection_synchronises(const struct selection *selection)
{
    enum family family = selection->shape.family;
    bool moves = selection->shape.bytes || family == FAMILY_BARRIER;
    return moves && !family_has_root(family) && family != FAMILY_SCAN &&
           selection_repeats(selection);
}

bool selection_next(const struct selection *selection, struct fragment *fragment)
{
    if (fragment->last ||
        (selection->shape.bytes == 0 && selection->shape.family != FAMILY_BARRIER))
        return false;
    fragment->offset += fragment->bytes;
    struct window_load load = window_load(selection, fragment);
    if (fragment->count == 0 || fragment->offset >= load.longest) {
        fragment->offset = 0;
        fragment->first += fragment->count;
        fragment->count = min_int(selection->window, selection->tree->ranks - fragment->first);
        load = window_load(selection, fragment);
    }
    size_fragment(selection, fragment, load);
    return true;
}

/* ---- Planning ---- */

/* A buffer is worth this many stripes, whatever its size. */
enum { STRIPES_PER_BUFFER = 16 };

static size_t *uneven_starts(const struct composer *composer, const size_t *lengths)
{
    const struct sbgp_tree *tree = composer->builder.tree;
    size_t *starts = calloc((size_t)tree->ranks + 1, sizeof *starts);
    for (int position = 0; starts && position < tree->ranks; position++)
        starts[position + 1] = starts[position] + covered_bytes(composer->fragment, position,
                                                                lengths[tree->rank_at[position]]);
    return starts;
}

static void compose(struct composer *composer)
{
    const struct shape *shape = composer->shape;
    struct builder *builder = &composer->builder;
    algorithm_functions[composer->selection->algorithm].planner(composer);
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
        .layout = {fragment->bytes, fragment->first, fragment->count, NULL},
    };
    size_t *starts = NULL;
    if (selection->packed_room && shape_shared_lengths(shape)) {
        starts = uneven_starts(&composer, shape_shared_lengths(shape));
        composer.builder.failed = !starts;
        composer.layout.starts = starts;
    }
    if (!composer.builder.failed)
        compose(&composer);
    free(starts);
    if (!plan_finish(&composer.builder, plan))
        return FAIL_NO_MEMORY("a plan");
    return STRATA_OK;
}
