/* Choosing an algorithm for a call, and fitting it into the buffers. */
#include "ml/plan/selection.h"

#include "base/status.h"
#include "bcol/basesmuma/basesmuma.h"
#include "ml/plan/compose.h"

/* ---- Fitting an algorithm into the buffers ---- */

static bool scatters_reduction(enum family family, enum algorithm algorithm)
{
    return algorithm == ALGORITHM_REDUCE_SCATTER_ALLGATHER ||
           algorithm == ALGORITHM_REDUCE_SCATTER_GATHER ||
           (family == FAMILY_REDUCE_SCATTER && algorithm != ALGORITHM_DIRECT);
}

bool gathers_operands(const struct selection *selection)
{
    const struct shape *shape = &selection->shape;
    if (shape->family == FAMILY_SCAN && !selection->tree->nodes_in_rank_order)
        return true;
    return shape->ordered && !scatters_reduction(shape->family, selection->algorithm);
}

bool rings_user_buffers(const struct selection *selection)
{
    return selection->algorithm == ALGORITHM_RING && selection->tree->largest_node == 1;
}

bool relays_alltoall(const struct selection *selection)
{
    size_t in_leader = (size_t)selection->tree->largest_node * (size_t)selection->tree->ranks;
    return selection->algorithm == ALGORITHM_PAIRWISE &&
           relay_pieces(selection->tree) < in_leader &&
           selection->shape.bytes > selection->bank_bytes / in_leader;
}

static bool lines_up(const struct selection *selection)
{
    const struct family_traits *traits = &family_traits[selection->shape.family];
    return traits->in_blocks != traits->out_blocks && selection->algorithm != ALGORITHM_DIRECT &&
           !rings_user_buffers(selection);
}

/* How many pieces one slot, and one message or stretch of scratch, must hold. */
struct appetite {
    size_t slot, scratch;
};

static struct appetite appetite_of(const struct selection *selection)
{
    const struct sbgp_tree *tree = selection->tree;
    enum family family = selection->shape.family;
    size_t ranks = (size_t)tree->ranks;
    size_t node = (size_t)tree->largest_node;
    if (selection->algorithm == ALGORITHM_DIRECT) {
        bool buffers = family_traits[family].reduces || family == FAMILY_ALLTOALL;
        return (struct appetite){family_traits[family].in_blocks ? max_size(node - 1, 1) : 1,
                                 buffers && tree->nodes > 1 ? ranks - 1 : 1};
    }
    if (relays_alltoall(selection))
        return (struct appetite){relay_pieces(tree), relay_pieces(tree)};
    if (family == FAMILY_ALLTOALL)
        return (struct appetite){node * ranks, node * node * (size_t)tree->nodes};
    if (gathers_operands(selection))
        return (struct appetite){family == FAMILY_SCAN ? node : 1, ranks};
    if (family == FAMILY_SCAN)
        return (struct appetite){(size_t)sm_scan_copies(tree->largest_node) + 1, 1};
    return (struct appetite){1, 1};
}

/* Scans keep their copies aligned, which may cost each a few bytes. */
static size_t slot_share(const struct selection *selection, size_t copies)
{
    size_t share = selection->bank_bytes / copies;
    return selection->shape.family == FAMILY_SCAN ? round_down(share, sm_aligned(1)) : share;
}

/* Sets the fragment size, and returns false if not even one element fits. */
static bool fit(struct selection *selection, size_t wanted, size_t max_message_bytes)
{
    const struct shape *shape = &selection->shape;
    struct appetite appetite = appetite_of(selection);
    bool uses_slots = selection->tree->largest_node > 1;
    size_t ranks = (size_t)selection->tree->ranks;
    size_t room = max_message_bytes / appetite.scratch;
    if (uses_slots)
        room = min_size(room, slot_share(selection, appetite.slot));
    if (room < shape->element)
        return false;

    room = max_size(whole_elements(min_size(room, wanted), shape->element), shape->element);
    selection->piece_bytes = room;
    selection->window = (int)ranks;
    selection->slot_copies = uses_slots ? (int)appetite.slot : 0;
    selection->lineup_bytes = 0;
    if (lines_up(selection) && shape->bytes) {
        size_t thinnest = max_size(whole_elements(THINNEST_PIECE, shape->element), shape->element);
        size_t piece =
            max_size(whole_elements(room / ranks, shape->element), min_size(thinnest, room));
        selection->piece_bytes =
            shape->bytes <= room / ranks ? shape->bytes : min_size(piece, shape->bytes);
        selection->window = (int)min_size(room / selection->piece_bytes, ranks);
        selection->lineup_bytes = room;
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
                                   struct selection *selection)
{
    const struct shape *shape = &selection->shape;
    struct rule wish = {.choice = choice, .fragment = topology->settings.fragment};
    complete(topology, shape, 0, &wish);
    selection->algorithm = topology->ranks == 1 ? ALGORITHM_DIRECT : choice.algorithm;
    selection->radix = choice.algorithm == ALGORITHM_RECURSIVE_DOUBLING ? 2 : wish.choice.radix;
    if (shape->ordered && scatters_reduction(shape->family, selection->algorithm)) {
        /* Each share's owner takes every rank's operand, in a single round. */
        wish.levels = "flat";
        selection->radix = topology->ranks;
    }
    TRY(topology_tree(topology, wish.levels, &selection->tree));
    return fit(selection, wish.fragment, topology->max_message_bytes) ? STRATA_OK
                                                                      : STRATA_ERR_UNSUPPORTED;
}

/* Leaders pay off in an alltoall only while the buffers carry much of it at a time, and Bruck's
 * rounds only while all fragments together send less than one message to each node. */
static bool too_thin(const struct selection *selection)
{
    const struct sbgp_tree *tree = selection->tree;
    int fragments =
        selection->algorithm == ALGORITHM_BRUCK ? max_int(tree->nodes / 16, 1) : tree->largest_node;
    return selection->shape.family == FAMILY_ALLTOALL && selection->algorithm != ALGORITHM_DIRECT &&
           selection->piece_bytes * (size_t)fragments < selection->shape.bytes;
}

static strata_status choose(struct topology *topology, struct algorithm_choice forced,
                            struct selection *selection)
{
    if (forced.algorithm != ALGORITHM_AUTO)
        return try_algorithm(topology, forced, selection);
    size_t index = 0;
    while ((selection->rule = next_rule(topology, &selection->shape, &index))) {
        struct algorithm_choice choice = selection->rule->choice;
        if (choice.algorithm == ALGORITHM_AUTO) {
            forced.radix = forced.radix ? forced.radix : choice.radix;
            continue;
        }
        if (forced.radix)
            choice.radix = forced.radix;
        strata_status status = try_algorithm(topology, choice, selection);
        bool built_in = selection->rule->line == 0;
        if (status == STRATA_OK ? !(built_in && too_thin(selection))
                                : status != STRATA_ERR_UNSUPPORTED)
            return status;
    }
    return STRATA_ERR_UNSUPPORTED;
}

static strata_status make(struct topology *topology, const struct shape *shape,
                          struct algorithm_choice forced, struct selection *selection)
{
    *selection = (struct selection){.shape = *shape,
                                    .buffer_bytes = topology->settings.buffer_size,
                                    .bank_bytes = topology->settings.buffer_size *
                                                  (size_t)topology->settings.buffers_per_bank};
    strata_status status = choose(topology, forced, selection);
    if (status != STRATA_ERR_UNSUPPORTED)
        return status;
    return FAIL(status,
                "%s by %s cannot fit %zu-byte elements from %d ranks, up to %d on a node, into "
                "banks of %zu bytes; raise STRATA_BUFFER_SIZE or choose another algorithm",
                family_name(shape->family), algorithm_name(selection->algorithm), shape->element,
                topology->ranks, topology->tree.largest_node, selection->bank_bytes);
}

strata_status selection_make(struct topology *topology, const struct shape *shape,
                             struct selection *selection)
{
    return make(topology, shape, topology->settings.forced[shape->family], selection);
}

/* Whether an algorithm fits does not depend on the bytes, and the last rule is always `direct`. */
strata_status selection_check(struct topology *topology, const struct shape *shape)
{
    struct algorithm_choice choice = topology->settings.forced[shape->family];
    if (choice.algorithm == ALGORITHM_AUTO)
        choice.algorithm = ALGORITHM_DIRECT;
    return make(topology, shape, choice, &(struct selection){0});
}
