/* Planning a fragment for every rank, a node at a time. */
#include "base/status.h"
#include "common/tool.h"
#include "engine/run.h"
#include "engine/tape.h"

#include <sys/resource.h>

enum { RANKS_BETWEEN_MEMORY_CHECKS = 256 };

static void check_memory(struct run *run)
{
    struct rusage usage;
    size_t limit = run->call->memory_limit;
    if (limit && getrusage(RUSAGE_SELF, &usage) == 0 && (size_t)usage.ru_maxrss > limit >> 10)
        run->status =
            FAIL(STRATA_ERR_RESOURCE, "this call needs more than %zu MiB to simulate", limit >> 20);
}

/* Where plans repeat, the library makes each kind once, for the first fragment of that kind. */
static const struct fragment *planned_as(struct run *run, const struct fragment *fragment)
{
    struct fragment *first = &run->first_of_kind[fragment->last];
    if (first->count == 0 || !selection_repeats(&run->result->selection))
        *first = *fragment;
    return first;
}

static void plan_rank(struct run *run, const struct flight *flight, int rank, struct plan *plan)
{
    struct selection selection = run->result->selection;
    selection.shape = shape_to_plan(shape_on(run, rank));
    run->status = selection_plan(&selection, planned_as(run, &flight->fragment), rank, plan);
    if (run->status != STRATA_OK)
        return;
    if (run->call->tamper)
        run->call->tamper(plan, rank, flight->index, run->call->context);
    check_bounds(run, &flight->fragment, rank, plan);
    if (rank % RANKS_BETWEEN_MEMORY_CHECKS == 0 && run->status == STRATA_OK)
        check_memory(run);
}

static void plan_node(struct run *run, struct flight *flight, const struct sbgp_group *node,
                      struct plan *plans)
{
    const int *ranks = &run->result->selection.tree->rank_at[node->first];
    for (int i = 0; i < node->size && run->status == STRATA_OK; i++)
        plan_rank(run, flight, ranks[i], &plans[i]);
    if (run->status == STRATA_OK)
        check_races(run, &flight->fragment, node, plans);
    for (int i = 0; i < node->size; i++) {
        struct fragment_state *state = &flight->states[ranks[i]];
        state->flight = flight;
        state->rank = ranks[i];
        if (run->status == STRATA_OK)
            state->next = state->tape = tape_of(&plans[i]);
        plan_free(&plans[i]);
    }
}

struct flight *flight_open(struct run *run)
{
    struct sim_result *result = run->result;
    const struct sbgp_tree *tree = result->selection.tree;
    if (run->status != STRATA_OK || !selection_next(&result->selection, &run->latest))
        return NULL;
    if (run->latest.slot_bytes > result->selection.bank_bytes)
        flaw(run, 0, "fragment %d needs slots of %zu bytes, which is more than a bank",
             result->fragments, run->latest.slot_bytes);

    struct flight *flight =
        allocate(1, sizeof *flight + (size_t)run->ranks * sizeof(struct fragment_state));
    flight->fragment = run->latest;
    flight->index = result->fragments++;
    flight->unfinished = run->ranks;
    run->flights = resize(run->flights, (size_t)result->fragments, sizeof(struct flight *));
    run->flights[flight->index] = flight;

    struct plan *plans = allocate((size_t)tree->largest_node, sizeof *plans);
    for (int node = 0; node < tree->nodes && run->status == STRATA_OK; node++)
        plan_node(run, flight, sbgp_node(tree, node), plans);
    free(plans);
    return run->status == STRATA_OK ? flight : NULL;
}

void flight_close(struct run *run, struct flight *flight)
{
    for (struct fragment_state *state = flight->states; state < flight->states + run->ranks;
         state++) {
        for (int i = 0; i < state->publication_count; i++)
            past_free(&state->publications[i].past);
        free(state->publications);
        free(state->tape);
        past_free(&state->past);
        past_free(&state->arrived);
        map_free(&state->scratch);
        map_free(&state->slot);
    }
    run->flights[flight->index] = NULL;
    free(flight);
}
