/* Taking the steps, in the order of the model's time. As in the library, each rank has a few
 * fragments in flight, which share its processor. */
#include "engine/run.h"

#include "base/status.h"
#include "common/tool.h"
#include "engine/queue.h"
#include "engine/tape.h"

#include <stdarg.h>

enum { OPERANDS_ON_STACK = 64 };

void flaw(struct run *run, int rank, const char *format, ...)
{
    if (run->status != STRATA_OK)
        return;
    char text[STATUS_MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    run->status = FAIL(STRATA_ERR_MISMATCH, "rank %d: %s", rank, text);
}

/* ---- Steps ---- */

static void spend(struct run *run, struct fragment_state *state, double seconds)
{
    state->past.time += seconds;
    run->result->loads[state->rank].busy += seconds;
}

static void count_read(struct run *run, int rank, struct span span, size_t bytes)
{
    if (span.space == SPACE_SLOT && span.rank != rank)
        run->result->levels[level_between(run, rank, span.rank)].slot_bytes += bytes;
}

static void copy(struct run *run, struct fragment_state *state, const struct step *step)
{
    size_t bytes = (size_t)step->count * step->bytes;
    for (size_t i = 0; i < (size_t)step->count; i++)
        data_move(run, state, span_at(step->to, i * (size_t)step->to_stride), state,
                  span_at(step->from, i * (size_t)step->from_stride), step->bytes);
    count_read(run, state->rank, step->from, bytes);
    run->result->loads[state->rank].copied_bytes += bytes;
    spend(run, state, (double)bytes * run->call->model.copy_byte);
}

static void reduce(struct run *run, struct fragment_state *state, const struct step *step,
                   const struct span *operands)
{
    data_reduce(run, state, step, operands);
    for (int i = 0; i < step->count; i++)
        count_read(run, state->rank, operands[i], step->bytes);
    size_t folded = (size_t)(step->count - 1) * step->bytes;
    run->result->loads[state->rank].reduced_bytes += folded;
    spend(run, state, (double)max_size(folded, step->bytes) * run->call->model.reduce_byte);
}

static void publish(struct run *run, struct fragment_state *state, int stage)
{
    size_t index = (size_t)state->publication_count++;
    state->publications = resize(state->publications, index + 1, sizeof(struct publication));
    state->publications[index] = (struct publication){.stage = stage};
    past_join(&state->publications[index].past, &state->past);
    for (; state->first_waiter; state->first_waiter = state->first_waiter->next_waiter) {
        struct fragment_state *waiter = state->first_waiter;
        waiter->past.time = later(waiter->past.time, state->past.time);
        queue_push(run->ready, waiter);
    }
}

static bool await(struct run *run, struct fragment_state *state, const struct step *step)
{
    struct fragment_state *peer = &state->flight->states[step->peer];
    for (int i = 0; i < peer->publication_count; i++) {
        const struct publication *publication = &peer->publications[i];
        if (publication->stage < step->stage)
            continue;
        int level = level_between(run, state->rank, step->peer);
        run->result->levels[level].flag_reads++;
        past_hear(&state->past, &publication->past, level,
                  publication->past.time + run->call->model.flag_latency);
        return true;
    }
    state->next_waiter = peer->first_waiter;
    peer->first_waiter = state;
    return false;
}

static void transfer(struct run *run, struct fragment_state *state, const struct step *step)
{
    struct sim_load *load = &run->result->loads[state->rank];
    if (step->kind == STEP_SEND) {
        load->sends++;
        load->sent_bytes += step->bytes;
        count_read(run, state->rank, step->from, step->bytes);
        spend(run, state, run->call->model.overhead);
    } else {
        load->receives++;
        load->received_bytes += step->bytes;
        state->receives++;
    }
    struct fragment_state *peer = network_post(run, state, step);
    if (peer && peer->waits && peer->pending == 0)
        queue_push(run->ready, peer);
}

/* Every receive costs the overhead, but only the last one's must follow the last arrival. */
static bool wait_for_transfers(struct run *run, struct fragment_state *state)
{
    double overhead = run->call->model.overhead;
    if (!state->waits)
        spend(run, state, max_int(state->receives - 1, 0) * overhead);
    state->waits = state->pending > 0;
    if (state->waits)
        return false;
    past_join(&state->past, &state->arrived);
    past_free(&state->arrived);
    spend(run, state, state->receives ? overhead : 0);
    state->receives = 0;
    return true;
}

/* Returns false if the step must wait; the fragment will then be queued when it can go on. */
static bool take_step(struct run *run, struct fragment_state *state, const struct step *step,
                      const struct span *operands)
{
    switch (step->kind) {
    case STEP_COPY: copy(run, state, step); break;
    case STEP_REDUCE: reduce(run, state, step, operands); break;
    case STEP_DIVIDE:
        data_divide(run, state, step);
        spend(run, state, (double)step->bytes * run->call->model.reduce_byte);
        break;
    case STEP_PUBLISH: publish(run, state, step->stage); break;
    case STEP_AWAIT: return await(run, state, step);
    case STEP_SEND:
    case STEP_RECEIVE: transfer(run, state, step); break;
    case STEP_WAIT: return wait_for_transfers(run, state);
    }
    return true;
}

/* `after` is the tape past the step itself. */
static bool try_step(struct run *run, struct fragment_state *state, const struct step *step,
                     const unsigned char *after)
{
    struct span few[OPERANDS_ON_STACK];
    int count = step->kind == STEP_REDUCE ? step->count : 0;
    struct span *operands = count > OPERANDS_ON_STACK ? allocate((size_t)count, sizeof *few) : few;
    after = tape_operands(after, operands, count);
    bool taken = take_step(run, state, step, operands);
    if (taken) {
        spend(run, state, run->call->model.step);
        if (run->call->observe)
            run->call->observe(&(struct sim_event){state->rank, state->flight->index, state->lane,
                                                   step, operands, state->since, state->past.time},
                               run->call->context);
        state->since = state->past.time;
        state->next = after;
    }
    if (operands != few)
        free(operands);
    return taken;
}

/* ---- Fragments ---- */

static void start_fragment(struct run *run, int rank, int lane, double time)
{
    struct actor *actor = &run->actors[rank];
    struct flight *flight = actor->next_fragment < run->result->fragments
                                ? run->flights[actor->next_fragment]
                                : flight_open(run);
    if (!flight || run->status != STRATA_OK)
        return;
    actor->next_fragment++;
    struct fragment_state *state = &flight->states[rank];
    state->lane = lane;
    state->since = state->past.time = time;
    if (shape_on(run, rank)->family == FAMILY_BARRIER || run->call->counts_awaited)
        past_enter(&state->past, run->result->selection.tree->position_of[rank]);
    queue_push(run->ready, state);
}

static void finish_fragment(struct run *run, struct fragment_state *state)
{
    struct sim_result *result = run->result;
    int entered = state->past.entered ? past_entered_count(&state->past) : 1;
    if (shape_on(run, state->rank)->family == FAMILY_BARRIER && entered < run->ranks)
        flaw(run, state->rank, "can leave the barrier when only %d ranks have entered", entered);
    struct sim_load *load = &result->loads[state->rank];
    load->awaited = max_int(load->awaited, entered - 1);
    result->seconds = later(result->seconds, state->past.time);
    for (int level = 0; level < result->level_count; level++)
        if (result->levels[level].rounds < state->past.rounds[level])
            result->levels[level].rounds = state->past.rounds[level];
    state->done = true;
    map_free(&state->scratch);
    free(state->tape);
    state->tape = NULL;
    start_fragment(run, state->rank, state->lane, state->past.time);
    if (--state->flight->unfinished == 0)
        flight_close(run, state->flight);
}

static void advance(struct run *run, struct fragment_state *state)
{
    struct actor *actor = &run->actors[state->rank];
    /* Cards serve messages in the order of simulation, so no rank may get far ahead. */
    double horizon = ready_at(state) + run->call->model.latency + run->call->model.overhead;
    state->past.time = later(state->past.time, actor->free_at);
    while (run->status == STRATA_OK) {
        struct step step;
        const unsigned char *after = tape_step(state->next, &step);
        if (!after) {
            finish_fragment(run, state);
            return;
        }
        if (step.kind == STEP_SEND && state->past.time > horizon) {
            queue_push(run->ready, state);
            return;
        }
        bool taken = try_step(run, state, &step, after);
        actor->free_at = state->past.time;
        if (!taken)
            return;
    }
}

static void report_deadlock(struct run *run, const struct flight *flight)
{
    network_check_orphans(run);
    for (int rank = 0; rank < run->ranks; rank++) {
        const struct fragment_state *state = &flight->states[rank];
        struct step step;
        if (state->done || !tape_step(state->next, &step))
            continue;
        if (step.kind == STEP_AWAIT)
            flaw(run, rank, "deadlock in fragment %d, awaiting stage %d of rank %d", flight->index,
                 step.stage, step.peer);
        else
            flaw(run, rank, "deadlock in fragment %d, with %d transfers unmatched", flight->index,
                 state->pending);
    }
}

/* ---- The call ---- */

/* What only one rank knows of a call must not change the path that it takes. */
static void check_agreement(struct run *run)
{
    const struct selection *first = &run->result->selection;
    for (int rank = 1; run->call->by_rank && rank < run->ranks; rank++) {
        struct selection own;
        struct shape shape = shape_to_plan(shape_on(run, rank));
        if (selection_make(run->call->topology, &shape, &own) != STRATA_OK ||
            own.tree != first->tree || own.algorithm != first->algorithm ||
            own.radix != first->radix || own.piece_bytes != first->piece_bytes ||
            own.window != first->window || own.slot_copies != first->slot_copies ||
            own.packed_room != first->packed_room)
            flaw(run, rank, "chooses another selection than rank 0");
    }
}

static void execute(struct run *run)
{
    const struct team_settings *settings = &run->call->topology->settings;
    int depth = min_int(settings->depth, settings->banks * settings->buffers_per_bank);
    for (int lane = 0; lane < depth; lane++)
        for (int rank = 0; rank < run->ranks; rank++)
            start_fragment(run, rank, lane, 0);
    for (struct fragment_state *state; run->status == STRATA_OK && (state = queue_pop(run->ready));)
        advance(run, state);
    for (int index = 0; index < run->result->fragments && run->status == STRATA_OK; index++)
        if (run->flights[index])
            report_deadlock(run, run->flights[index]);
    if (run->status == STRATA_OK)
        data_check_outputs(run);
}

strata_status sim_run(const struct sim_call *call, struct sim_result *result)
{
    size_t ranks = (size_t)call->topology->ranks;
    *result = (struct sim_result){0};
    struct shape shape = shape_to_plan(&call->shapes[0]);
    TRY(selection_make(call->topology, &shape, &result->selection));
    if (result->selection.tree->largest_node > SIM_LARGEST_NODE)
        return FAIL(STRATA_ERR_ARGUMENT, "a simulated node may have at most %d ranks, not %d",
                    SIM_LARGEST_NODE, result->selection.tree->largest_node);
    result->loads = allocate(ranks, sizeof *result->loads);
    struct queue ready = {0};
    struct run run = {.call = call,
                      .result = result,
                      .machine = call->machine ? call->machine : &call->topology->tree,
                      .ranks = call->topology->ranks,
                      .actors = allocate(ranks, sizeof(struct actor)),
                      .ready = &ready};
    levels_open(&run);
    network_open(&run);
    data_open(&run);
    check_agreement(&run);
    execute(&run);

    network_close(&run);
    for (int index = 0; index < result->fragments; index++)
        if (run.flights[index])
            flight_close(&run, run.flights[index]);
    for (size_t rank = 0; rank < ranks; rank++)
        map_free(&run.actors[rank].user);
    queue_free(&ready);
    free(run.flights);
    free(run.actors);
    free(run.level_of_group);
    return run.status;
}

void sim_result_free(struct sim_result *result)
{
    free(result->loads);
    result->loads = NULL;
}
