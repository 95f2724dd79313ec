/* Choosing an algorithm for a call, and fitting it into the buffers. */
#include "ml/plan/selection.h"

#include "base/status.h"
#include "bcol/basesmuma/basesmuma.h"
#include "ml/plan/algorithms.h"

/* ---- Fitting an algorithm into the buffers ---- */

/* Sets the fragment size, and returns false if not even one element fits. */
static bool fit(struct selection *selection, size_t wanted, size_t max_message_bytes)
{
    const struct shape *shape = &selection->shape;
    struct needs needs = selection->needs;
    bool uses_slots = selection->tree->largest_node > 1;
    size_t ranks = (size_t)selection->tree->ranks;
    size_t room = max_message_bytes / needs.scratch;
    size_t alignment = needs.aligns ? sm_aligned(1) : 1;
    if (uses_slots)
        room = min_size(room, round_down(selection->bank_bytes / needs.slot, alignment));
    if (room < shape->element)
        return false;

    room = max_size(whole_elements(min_size(room, wanted), shape->element), shape->element);
    selection->piece_bytes = room;
    selection->window = (int)ranks;
    selection->slot_copies = uses_slots ? (int)needs.slot : 0;
    selection->packed_room = 0;
    if (needs.packs && shape->bytes) {
        size_t thinnest = max_size(whole_elements(THINNEST_PIECE, shape->element), shape->element);
        size_t piece =
            max_size(whole_elements(room / ranks, shape->element), min_size(thinnest, room));
        selection->piece_bytes =
            shape->bytes <= room / ranks ? shape->bytes : min_size(piece, shape->bytes);
        selection->window = (int)min_size(room / selection->piece_bytes, ranks);
        selection->packed_room = room;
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
            (topology->tcp || !rule->tcp_only) && within(rule->bytes, shape->bytes) &&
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

static strata_status find_needs(struct topology *topology, const char *levels,
                                struct selection *selection)
{
    TRY(topology_tree(topology, levels, &selection->tree));
    selection->needs = (struct needs){0};
    selection->needs = algorithm_functions[selection->algorithm].needs(selection);
    return STRATA_OK;
}

static size_t fragment_on_node(const struct topology *topology, const struct shape *shape)
{
    size_t most = topology->job->caches.l2 / 4;
    bool one_way = family_has_root(shape->family) || shape->family == FAMILY_SCAN;
    return one_way ? min_size(sm_one_way_piece(shape->bytes), most) : most;
}

static strata_status try_algorithm(struct topology *topology, struct algorithm_choice choice,
                                   struct selection *selection)
{
    const struct shape *shape = &selection->shape;
    struct rule wish = {.choice = choice, .fragment = topology->settings.fragment};
    complete(topology, shape, 0, &wish);
    selection->algorithm = topology->ranks == 1 ? ALGORITHM_DIRECT : choice.algorithm;
    selection->radix = algorithm_has_radix(choice.algorithm) ? wish.choice.radix : 2;
    TRY(find_needs(topology, wish.levels, selection));
    if (selection->needs.flat) {
        selection->radix = topology->ranks;
        TRY(find_needs(topology, "flat", selection));
    }
    if (wish.fragment == FITS_L2)
        wish.fragment = fragment_on_node(topology, shape);
    bool fits = fit(selection, wish.fragment, topology->max_message_bytes);
    return fits ? STRATA_OK : STRATA_ERR_UNSUPPORTED;
}

static bool rule_may_choose(const struct selection *selection)
{
    bool built_in = selection->rule->line == 0;
    return !built_in || algorithm_functions[selection->algorithm].precondition(selection);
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
        if (status == STRATA_OK ? rule_may_choose(selection) : status != STRATA_ERR_UNSUPPORTED)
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
