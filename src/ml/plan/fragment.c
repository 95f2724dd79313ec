/* Cutting a scheduled call into fragments. */
#include "bcol/basesmuma/basesmuma.h"
#include "ml/plan/schedule.h"

/* A sender waits for its receivers once in this many bytes, or in this many fragments. */
enum { CREDIT_BYTES = 8 << 20, CREDIT_FRAGMENTS = 64 };

struct window_load {
    size_t longest;
    size_t unfinished; /* blocks with bytes at the fragment's offset or later */
};

static struct window_load window_load(const struct schedule *schedule,
                                      const struct fragment *fragment)
{
    const size_t *lengths = shape_shared_lengths(&schedule->shape);
    if (!lengths)
        return (struct window_load){schedule->shape.bytes, (size_t)fragment->count};
    struct window_load load = {0, 0};
    for (int position = fragment->first; position < fragment->first + fragment->count; position++) {
        size_t length = lengths[schedule->tree->rank_at[position]];
        load.longest = max_size(load.longest, length);
        load.unfinished += length > fragment->offset;
    }
    return load;
}

static void size_fragment(const struct schedule *schedule, struct fragment *fragment,
                          struct window_load load)
{
    size_t piece = schedule->piece_bytes;
    size_t copies = (size_t)schedule->slot_copies;
    if (schedule->lineup_bytes && load.unfinished) {
        /* Blocks that have ended leave their room to the others. */
        piece = max_size(piece, whole_elements(schedule->lineup_bytes / load.unfinished,
                                               schedule->shape.element));
        copies *= load.unfinished;
    }
    fragment->bytes = min_size(piece, load.longest - fragment->offset);
    fragment->last = fragment->first + fragment->count == schedule->tree->ranks &&
                     fragment->offset + fragment->bytes == load.longest;
    fragment->slot_bytes = copies * fragment->bytes;
    if (schedule->algorithm == ALGORITHM_DIRECT)
        return;
    size_t aligned = sm_aligned(fragment->bytes);
    if (schedule->shape.family == FAMILY_SCAN)
        fragment->slot_bytes = copies * aligned;
    if (schedule->shape.family == FAMILY_ALLREDUCE && schedule->tree->nodes == 1 &&
        2 * aligned <= THINNEST_PIECE)
        fragment->slot_bytes = 2 * aligned;
}

/* In a call that makes every rank wait for all the others, nobody can run ahead. */
static bool synchronises(const struct schedule *schedule)
{
    enum family family = schedule->shape.family;
    return !family_has_root(family) && family != FAMILY_SCAN && schedule_repeats(schedule);
}

static void charge_credit(const struct schedule *schedule, struct fragment *fragment,
                          size_t *unacknowledged)
{
    fragment->acknowledged = false;
    if (schedule->tree->nodes == 1)
        return;
    size_t bytes = max_size(fragment->bytes,
                            schedule->lineup_bytes ? fragment->bytes * (size_t)fragment->count : 0);
    *unacknowledged += max_size(bytes, CREDIT_BYTES / CREDIT_FRAGMENTS);
    fragment->acknowledged = *unacknowledged >= CREDIT_BYTES && !synchronises(schedule);
    if (fragment->acknowledged || synchronises(schedule))
        *unacknowledged = 0;
}

bool schedule_next(const struct schedule *schedule, struct fragment *fragment,
                   size_t *unacknowledged)
{
    if (fragment->last || (schedule->shape.bytes == 0 && schedule->shape.family != FAMILY_BARRIER))
        return false;
    fragment->offset += fragment->bytes;
    struct window_load load = window_load(schedule, fragment);
    if (fragment->count == 0 || fragment->offset >= load.longest) {
        fragment->offset = 0;
        fragment->first += fragment->count;
        fragment->count = min_int(schedule->window, schedule->tree->ranks - fragment->first);
        load = window_load(schedule, fragment);
    }
    size_fragment(schedule, fragment, load);
    charge_credit(schedule, fragment, unacknowledged);
    return true;
}
