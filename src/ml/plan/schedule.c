/* Choosing an algorithm for a call, and fitting it into the buffers. */
#include "ml/plan/schedule.h"

#include "base/status.h"
#include "bcol/basesmuma/basesmuma.h"
#include "ml/plan/compose.h"
#include "ofi/ofi.h"

/* ---- Fitting an algorithm into the buffers ---- */

static bool scatters_reduction(enum family family, enum algorithm algorithm)
{
    return algorithm == ALGORITHM_REDUCE_SCATTER_ALLGATHER ||
           algorithm == ALGORITHM_REDUCE_SCATTER_GATHER ||
           (family == FAMILY_REDUCE_SCATTER && algorithm != ALGORITHM_DIRECT);
}

bool gathers_operands(const struct schedule *schedule)
{
    const struct shape *shape = &schedule->shape;
    if (shape->family == FAMILY_SCAN && !schedule->tree->nodes_in_rank_order)
        return true;
    return shape->ordered && !scatters_reduction(shape->family, schedule->algorithm);
}

bool rings_user_buffers(const struct schedule *schedule)
{
    return schedule->algorithm == ALGORITHM_RING && schedule->tree->largest_node == 1;
}

bool relays_alltoall(const struct schedule *schedule)
{
    size_t in_leader = (size_t)schedule->tree->largest_node * (size_t)schedule->tree->ranks;
    return schedule->algorithm == ALGORITHM_PAIRWISE && relay_pieces(schedule->tree) < in_leader &&
           schedule->shape.bytes > schedule->bank_bytes / in_leader;
}

static bool lines_up(const struct schedule *schedule)
{
    const struct family_traits *traits = &family_traits[schedule->shape.family];
    return traits->in_blocks != traits->out_blocks && schedule->algorithm != ALGORITHM_DIRECT &&
           !rings_user_buffers(schedule);
}

/* How many pieces one slot, and one message or stretch of scratch, must hold. */
struct appetite {
    size_t slot, scratch;
};

static struct appetite appetite_of(const struct schedule *schedule)
{
    const struct sbgp_tree *tree = schedule->tree;
    enum family family = schedule->shape.family;
    size_t ranks = (size_t)tree->ranks;
    size_t node = (size_t)tree->largest_node;
    if (schedule->algorithm == ALGORITHM_DIRECT) {
        bool buffers = family_traits[family].reduces || family == FAMILY_ALLTOALL;
        return (struct appetite){family_traits[family].in_blocks ? max_size(node - 1, 1) : 1,
                                 buffers && tree->nodes > 1 ? ranks - 1 : 1};
    }
    if (relays_alltoall(schedule))
        return (struct appetite){relay_pieces(tree), relay_pieces(tree)};
    if (family == FAMILY_ALLTOALL)
        return (struct appetite){node * ranks, node * node * (size_t)tree->nodes};
    if (gathers_operands(schedule))
        return (struct appetite){family == FAMILY_SCAN ? node : 1, ranks};
    if (family == FAMILY_SCAN)
        return (struct appetite){(size_t)sm_scan_copies(tree->largest_node) + 1, 1};
    return (struct appetite){1, 1};
}

/* Scans keep their copies aligned, which may cost each a few bytes. */
static size_t slot_share(const struct schedule *schedule, size_t copies)
{
    size_t share = schedule->bank_bytes / copies;
    return schedule->shape.family == FAMILY_SCAN ? round_down(share, sm_aligned(1)) : share;
}

/* Sets the fragment size, and returns false if not even one element fits. */
static bool fit(struct schedule *schedule, size_t wanted)
{
    const struct shape *shape = &schedule->shape;
    struct appetite appetite = appetite_of(schedule);
    bool uses_slots = schedule->tree->largest_node > 1;
    size_t ranks = (size_t)schedule->tree->ranks;
    size_t room = OFI_MAX_MESSAGE_BYTES / appetite.scratch;
    if (uses_slots)
        room = min_size(room, slot_share(schedule, appetite.slot));
    if (room < shape->element)
        return false;

    room = max_size(whole_elements(min_size(room, wanted), shape->element), shape->element);
    schedule->piece_bytes = room;
    schedule->window = (int)ranks;
    schedule->slot_copies = uses_slots ? (int)appetite.slot : 0;
    schedule->lineup_bytes = 0;
    if (lines_up(schedule) && shape->bytes) {
        size_t thinnest = max_size(whole_elements(THINNEST_PIECE, shape->element), shape->element);
        size_t piece =
            max_size(whole_elements(room / ranks, shape->element), min_size(thinnest, room));
        schedule->piece_bytes =
            shape->bytes <= room / ranks ? shape->bytes : min_size(piece, shape->bytes);
        schedule->window = (int)min_size(room / schedule->piece_bytes, ranks);
        schedule->lineup_bytes = room;
    }
    return true;
}

/* ---- Choosing ---- */

static bool within(struct rule_range range, size_t value)
{
    return value >= range.least && (range.most == 0 || value <= range.most);
}

/* Returns the next rule for a call from *index on, or NULL. */
static const struct rule *next_rule(const struct topology *topology, const struct shape *shape,
                                    size_t *index)
{
    size_t tuned = topology->rules ? topology->rules->count : 0;
    while (*index < tuned + default_rule_count) {
        size_t at = (*index)++;
        const struct rule *rule =
            at < tuned ? &topology->rules->rules[at] : &default_rules[at - tuned];
        if ((rule->family == shape->family || rule->family == FAMILY_EVERY) &&
            within(rule->bytes, shape->bytes) &&
            within(rule->nodes, (size_t)topology->tree.nodes) &&
            within(rule->ranks_per_node, (size_t)topology->tree.largest_node))
            return rule;
    }
    return NULL;
}

/* Fills in what `wish` leaves open from the rules at `index` and after. */
static void complete(const struct topology *topology, const struct shape *shape, size_t index,
                     struct rule *wish)
{
    for (const struct rule *rule; (rule = next_rule(topology, shape, &index));) {
        if (!wish->choice.radix)
            wish->choice.radix = rule->choice.radix;
        if (!wish->fragment)
            wish->fragment = rule->fragment;
        if (!wish->levels)
            wish->levels = rule->levels;
    }
}

static strata_status try_algorithm(struct topology *topology, struct algorithm_choice choice,
                                   struct schedule *schedule)
{
    const struct shape *shape = &schedule->shape;
    struct rule wish = {.choice = choice, .fragment = topology->settings.fragment};
    complete(topology, shape, 0, &wish);
    schedule->algorithm = topology->ranks == 1 ? ALGORITHM_DIRECT : choice.algorithm;
    schedule->radix = choice.algorithm == ALGORITHM_RECURSIVE_DOUBLING ? 2 : wish.choice.radix;
    if (shape->ordered && scatters_reduction(shape->family, schedule->algorithm)) {
        /* Each share's owner takes every rank's operand, in a single round. */
        wish.levels = "flat";
        schedule->radix = topology->ranks;
    }
    TRY(topology_tree(topology, wish.levels, &schedule->tree));
    return fit(schedule, wish.fragment) ? STRATA_OK : STRATA_ERR_UNSUPPORTED;
}

/* Leaders pay off in an alltoall only while the buffers carry much of it at a time, and Bruck's
 * rounds only while all fragments together send less than one message to each node. */
static bool too_thin(const struct schedule *schedule)
{
    const struct sbgp_tree *tree = schedule->tree;
    int fragments =
        schedule->algorithm == ALGORITHM_BRUCK ? max_int(tree->nodes / 16, 1) : tree->largest_node;
    return schedule->shape.family == FAMILY_ALLTOALL && schedule->algorithm != ALGORITHM_DIRECT &&
           schedule->piece_bytes * (size_t)fragments < schedule->shape.bytes;
}

static strata_status choose(struct topology *topology, struct algorithm_choice forced,
                            struct schedule *schedule)
{
    if (forced.algorithm != ALGORITHM_AUTO)
        return try_algorithm(topology, forced, schedule);
    size_t index = 0;
    while ((schedule->rule = next_rule(topology, &schedule->shape, &index))) {
        struct algorithm_choice choice = schedule->rule->choice;
        if (choice.algorithm == ALGORITHM_AUTO) {
            forced.radix = forced.radix ? forced.radix : choice.radix;
            continue;
        }
        if (forced.radix)
            choice.radix = forced.radix;
        strata_status status = try_algorithm(topology, choice, schedule);
        bool built_in = schedule->rule->line == 0;
        if (status == STRATA_OK ? !(built_in && too_thin(schedule))
                                : status != STRATA_ERR_UNSUPPORTED)
            return status;
    }
    return STRATA_ERR_UNSUPPORTED;
}

static strata_status make(struct topology *topology, const struct shape *shape,
                          struct algorithm_choice forced, struct schedule *schedule)
{
    *schedule = (struct schedule){.shape = *shape,
                                  .buffer_bytes = topology->settings.buffer_size,
                                  .bank_bytes = topology->settings.buffer_size *
                                                (size_t)topology->settings.buffers_per_bank};
    strata_status status = choose(topology, forced, schedule);
    if (status != STRATA_ERR_UNSUPPORTED)
        return status;
    return FAIL(status,
                "%s by %s cannot fit %zu-byte elements from %d ranks, up to %d on a node, into "
                "banks of %zu bytes; raise STRATA_BUFFER_SIZE or choose another algorithm",
                family_name(shape->family), algorithm_name(schedule->algorithm), shape->element,
                topology->ranks, topology->tree.largest_node, schedule->bank_bytes);
}

strata_status schedule_make(struct topology *topology, const struct shape *shape,
                            struct schedule *schedule)
{
    return make(topology, shape, topology->settings.forced[shape->family], schedule);
}

/* Whether an algorithm fits does not depend on the bytes, and the last rule is always `direct`. */
strata_status schedule_check(struct topology *topology, const struct shape *shape)
{
    struct algorithm_choice choice = topology->settings.forced[shape->family];
    if (choice.algorithm == ALGORITHM_AUTO)
        choice.algorithm = ALGORITHM_DIRECT;
    return make(topology, shape, choice, &(struct schedule){0});
}
