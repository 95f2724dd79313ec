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

static void spend(struct run *run, struct cursor *cursor, double seconds)
{
    cursor->past.time += seconds;
    run->result->loads[cursor->rank].busy += seconds;
}

static void count_read(struct run *run, int rank, struct span span, size_t bytes)
{
    if (span.space == SPACE_SLOT && span.rank != rank)
        run->result->levels[level_between(run, rank, span.rank)].slot_bytes += bytes;
}

static void copy(struct run *run, struct cursor *cursor, const struct step *step)
{
    size_t bytes = (size_t)step->count * step->bytes;
    for (size_t i = 0; i < (size_t)step->count; i++)
        data_move(run, cursor, span_at(step->to, i * (size_t)step->to_stride), cursor,
                  span_at(step->from, i * (size_t)step->from_stride), step->bytes);
    count_read(run, cursor->rank, step->from, bytes);
    run->result->loads[cursor->rank].copied_bytes += bytes;
    spend(run, cursor, (double)bytes * run->call->model.copy_byte);
}

static void reduce(struct run *run, struct cursor *cursor, const struct step *step,
                   const struct span *operands)
{
    data_reduce(run, cursor, step, operands);
    for (int i = 0; i < step->count; i++)
        count_read(run, cursor->rank, operands[i], step->bytes);
    size_t folded = (size_t)(step->count - 1) * step->bytes;
    run->result->loads[cursor->rank].reduced_bytes += folded;
    spend(run, cursor, (double)max_size(folded, step->bytes) * run->call->model.reduce_byte);
}

static void publish(struct run *run, struct cursor *cursor, int stage)
{
    size_t index = (size_t)cursor->publication_count++;
    cursor->publications = resize(cursor->publications, index + 1, sizeof(struct publication));
    cursor->publications[index] = (struct publication){.stage = stage};
    past_join(&cursor->publications[index].past, &cursor->past);
    for (; cursor->first_waiter; cursor->first_waiter = cursor->first_waiter->next_waiter) {
        struct cursor *waiter = cursor->first_waiter;
        waiter->past.time = later(waiter->past.time, cursor->past.time);
        queue_push(run->ready, waiter);
    }
}

static bool await(struct run *run, struct cursor *cursor, const struct step *step)
{
    struct cursor *peer = &cursor->flight->cursors[step->peer];
    for (int i = 0; i < peer->publication_count; i++) {
        const struct publication *publication = &peer->publications[i];
        if (publication->stage < step->stage)
            continue;
        int level = level_between(run, cursor->rank, step->peer);
        run->result->levels[level].flag_reads++;
        past_hear(&cursor->past, &publication->past, level,
                  publication->past.time + run->call->model.flag_latency);
        return true;
    }
    cursor->next_waiter = peer->first_waiter;
    peer->first_waiter = cursor;
    return false;
}

static void transfer(struct run *run, struct cursor *cursor, const struct step *step)
{
    struct sim_load *load = &run->result->loads[cursor->rank];
    if (step->kind == STEP_SEND) {
        load->sends++;
        load->sent_bytes += step->bytes;
        count_read(run, cursor->rank, step->from, step->bytes);
        spend(run, cursor, run->call->model.overhead);
    } else {
        load->receives++;
        load->received_bytes += step->bytes;
        cursor->receives++;
    }
    struct cursor *peer = network_post(run, cursor, step);
    if (peer && peer->waits && peer->pending == 0)
        queue_push(run->ready, peer);
}

/* Every receive costs the overhead, but only the last one's must follow the last arrival. */
static bool wait_for_transfers(struct run *run, struct cursor *cursor)
{
    double overhead = run->call->model.overhead;
    if (!cursor->waits)
        spend(run, cursor, max_int(cursor->receives - 1, 0) * overhead);
    cursor->waits = cursor->pending > 0;
    if (cursor->waits)
        return false;
    past_join(&cursor->past, &cursor->arrived);
    past_free(&cursor->arrived);
    spend(run, cursor, cursor->receives ? overhead : 0);
    cursor->receives = 0;
    return true;
}

/* Returns false if the step must wait; the cursor will then be queued when it can go on. */
static bool take_step(struct run *run, struct cursor *cursor, const struct step *step,
                      const struct span *operands)
{
    switch (step->kind) {
    case STEP_COPY: copy(run, cursor, step); break;
    case STEP_REDUCE: reduce(run, cursor, step, operands); break;
    case STEP_DIVIDE:
        data_divide(run, cursor, step);
        spend(run, cursor, (double)step->bytes * run->call->model.reduce_byte);
        break;
    case STEP_PUBLISH: publish(run, cursor, step->stage); break;
    case STEP_AWAIT: return await(run, cursor, step);
    case STEP_SEND:
    case STEP_RECEIVE: transfer(run, cursor, step); break;
    case STEP_WAIT: return wait_for_transfers(run, cursor);
    }
    return true;
}

/* `after` is the tape past the step itself. */
static bool try_step(struct run *run, struct cursor *cursor, const struct step *step,
                     const unsigned char *after)
{
    struct span few[OPERANDS_ON_STACK];
    int count = step->kind == STEP_REDUCE ? step->count : 0;
    struct span *operands = count > OPERANDS_ON_STACK ? allocate((size_t)count, sizeof *few) : few;
    after = tape_operands(after, operands, count);
    bool taken = take_step(run, cursor, step, operands);
    if (taken) {
        spend(run, cursor, run->call->model.step);
        if (run->call->observe)
            run->call->observe(&(struct sim_event){cursor->rank, cursor->flight->index,
                                                   cursor->lane, step, operands, cursor->since,
                                                   cursor->past.time},
                               run->call->context);
        cursor->since = cursor->past.time;
        cursor->next = after;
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
    struct cursor *cursor = &flight->cursors[rank];
    cursor->lane = lane;
    cursor->since = cursor->past.time = time;
    if (shape_on(run, rank)->family == FAMILY_BARRIER)
        past_enter(&cursor->past, run->result->selection.tree->position_of[rank]);
    queue_push(run->ready, cursor);
}

static void finish_fragment(struct run *run, struct cursor *cursor)
{
    struct sim_result *result = run->result;
    if (cursor->past.entered && past_entered_count(&cursor->past) < run->ranks)
        flaw(run, cursor->rank, "can leave the barrier when only %d ranks have entered",
             past_entered_count(&cursor->past));
    result->seconds = later(result->seconds, cursor->past.time);
    for (int level = 0; level < result->level_count; level++)
        if (result->levels[level].rounds < cursor->past.rounds[level])
            result->levels[level].rounds = cursor->past.rounds[level];
    cursor->done = true;
    map_free(&cursor->scratch);
    free(cursor->tape);
    cursor->tape = NULL;
    start_fragment(run, cursor->rank, cursor->lane, cursor->past.time);
    if (--cursor->flight->unfinished == 0)
        flight_close(run, cursor->flight);
}

static void advance(struct run *run, struct cursor *cursor)
{
    struct actor *actor = &run->actors[cursor->rank];
    /* Cards serve messages in the order of simulation, so no rank may get far ahead. */
    double horizon = ready_at(cursor) + run->call->model.latency + run->call->model.overhead;
    cursor->past.time = later(cursor->past.time, actor->free_at);
    while (run->status == STRATA_OK) {
        struct step step;
        const unsigned char *after = tape_step(cursor->next, &step);
        if (!after) {
            finish_fragment(run, cursor);
            return;
        }
        if (step.kind == STEP_SEND && cursor->past.time > horizon) {
            queue_push(run->ready, cursor);
            return;
        }
        bool taken = try_step(run, cursor, &step, after);
        actor->free_at = cursor->past.time;
        if (!taken)
            return;
    }
}

static void report_deadlock(struct run *run, const struct flight *flight)
{
    network_check_orphans(run);
    for (int rank = 0; rank < run->ranks; rank++) {
        const struct cursor *cursor = &flight->cursors[rank];
        struct step step;
        if (cursor->done || !tape_step(cursor->next, &step))
            continue;
        if (step.kind == STEP_AWAIT)
            flaw(run, rank, "deadlock in fragment %d, awaiting stage %d of rank %d", flight->index,
                 step.stage, step.peer);
        else
            flaw(run, rank, "deadlock in fragment %d, with %d transfers unmatched", flight->index,
                 cursor->pending);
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
            own.lineup_bytes != first->lineup_bytes)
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
    for (struct cursor *cursor; run->status == STRATA_OK && (cursor = queue_pop(run->ready));)
        advance(run, cursor);
    for (int index = 0; index < run->result->fragments && run->status == STRATA_OK; index++)
        if (run->flights[index])
            report_deadlock(run, run->flights[index]);
    if (run->status == STRATA_OK)
        data_check_outputs(run);
}

strata_status sim_run(const struct sim_call *call, struct sim_result *result)
{
    size_t ranks = (size_t)call->topology->ranks;
    *result = (struct sim_result){.unacknowledged = call->unacknowledged};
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
