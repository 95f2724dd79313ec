/* Cutting a call into fragments. */
#include "bcol/basesmuma/basesmuma.h"
#include "ml/plan/selection.h"

/* A sender waits for its receivers once in this many bytes, or in this many fragments. */
enum { CREDIT_BYTES = 8 << 20, CREDIT_FRAGMENTS = 64 };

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
    if (selection->lineup_bytes && load.unfinished) {
        /* Blocks that have ended leave their room to the others. */
        piece = max_size(piece, whole_elements(selection->lineup_bytes / load.unfinished,
                                               selection->shape.element));
        copies *= load.unfinished;
    }
    fragment->bytes = min_size(piece, load.longest - fragment->offset);
    fragment->last = fragment->first + fragment->count == selection->tree->ranks &&
                     fragment->offset + fragment->bytes == load.longest;
    fragment->slot_bytes = copies * fragment->bytes;
    if (selection->algorithm == ALGORITHM_DIRECT)
        return;
    size_t aligned = sm_aligned(fragment->bytes);
    if (selection->shape.family == FAMILY_SCAN)
        fragment->slot_bytes = copies * aligned;
    if (selection->shape.family == FAMILY_ALLREDUCE && selection->tree->nodes == 1 &&
        2 * aligned <= THINNEST_PIECE)
        fragment->slot_bytes = 2 * aligned;
}

bool selection_synchronises(const struct selection *selection)
{
    enum family family = selection->shape.family;
    bool moves = selection->shape.bytes || family == FAMILY_BARRIER;
    return moves && !family_has_root(family) && family != FAMILY_SCAN &&
           selection_repeats(selection);
}

static void charge_credit(const struct selection *selection, struct fragment *fragment,
                          size_t *unacknowledged)
{
    fragment->acknowledged = false;
    if (selection->tree->nodes == 1)
        return;
    size_t bytes = max_size(
        fragment->bytes, selection->lineup_bytes ? fragment->bytes * (size_t)fragment->count : 0);
    *unacknowledged += max_size(bytes, CREDIT_BYTES / CREDIT_FRAGMENTS);
    fragment->acknowledged = *unacknowledged >= CREDIT_BYTES && !selection_synchronises(selection);
    if (fragment->acknowledged || selection_synchronises(selection))
        *unacknowledged = 0;
}

bool selection_next(const struct selection *selection, struct fragment *fragment,
                    size_t *unacknowledged)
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
    charge_credit(selection, fragment, unacknowledged);
    return true;
}
