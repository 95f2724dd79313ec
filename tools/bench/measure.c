#include "measure.h"

#include "base/status.h"
#include "base/util.h"

#include <stdlib.h>

enum { LARGE_BYTES = 16384, CHECKED_ROOTS = 4, MOST_CALLS = 1 << 24 };

struct session {
    const struct measurement *measurement;
    struct workload workload;
    strata_call calls[WORKLOAD_ROOTS];
    int round;
};

/* A fixed amount of arithmetic and not a fixed time, so that a progress thread that takes the
 * processor away does not pass for overlap. */
static void work(long steps)
{
    volatile uint64_t state = 1;
    for (long i = 0; i < steps; i++)
        state = hash_word(state, 0);
}

double measure_work_rate(void)
{
    enum { STEPS = 100000 };
    double times[MEASURE_BATCHES];
    for (int i = 0; i < MEASURE_BATCHES; i++) {
        double start = seconds_now();
        work(STEPS);
        times[i] = seconds_now() - start;
    }
    return STEPS / measure_median(times, MEASURE_BATCHES);
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double measure_median(double *values, size_t count)
{
    qsort(values, count, sizeof *values, ascending);
    return values[count / 2];
}

strata_status measure_largest(strata_team *team, double *value)
{
    return strata_allreduce(team, STRATA_IN_PLACE, value, 1, STRATA_FLOAT64, STRATA_MAX);
}

static strata_status call_once(const struct session *session, struct contender *contender, int turn)
{
    strata_request *request = contender->requests[turn];
    switch (contender->form) {
    case FORM_BLOCKING: return strata_run(contender->team, &session->calls[turn]);
    case FORM_NONBLOCKING:
        TRY(strata_post(contender->team, &session->calls[turn], &request));
        break;
    case FORM_PERSISTENT: TRY(strata_start(request)); break;
    default: work(contender->work); return STRATA_OK;
    }
    work(contender->work);
    strata_status status = strata_wait(request);
    if (contender->form == FORM_NONBLOCKING)
        strata_request_free(request);
    return status;
}

/* Sets *seconds to the time of one call on the slowest rank. */
static strata_status batch(struct session *session, struct contender *contender, int calls,
                           double *seconds)
{
    strata_team *control = session->measurement->control;
    const struct workload *workload = &session->workload;
    bool large = workload->count * sizeof(float) >= LARGE_BYTES;
    double spent = 0;
    TRY(strata_barrier(control));
    double start = seconds_now();
    for (int i = 0, turn = 0; i < calls; i++, turn = turn + 1 < workload->roots ? turn + 1 : 0) {
        workload_fill(workload, i);
        if (large) {
            TRY(strata_barrier(control));
            start = seconds_now();
        }
        TRY(call_once(session, contender, turn));
        if (large)
            spent += seconds_now() - start;
    }
    *seconds = (large ? spent : seconds_now() - start) / calls;
    return measure_largest(control, seconds);
}

static strata_status check(struct session *session, struct contender *contender)
{
    const struct workload *workload = &session->workload;
    double wrong = 0;
    for (int i = 0; i < min_int(workload->roots, CHECKED_ROOTS); i++) {
        int round = session->round++;
        workload_fill_for_check(workload, round);
        TRY(call_once(session, contender, round % workload->roots));
        if (wrong == 0 && !workload_check(workload, round))
            wrong = 1;
    }
    TRY(measure_largest(session->measurement->control, &wrong));
    contender->right = wrong == 0;
    return STRATA_OK;
}

/* Warms up, and finds how many calls fill a batch. */
static strata_status enter(struct session *session, struct contender *contender)
{
    int roots = session->workload.roots, few = max_int(roots, 2);
    double seconds;
    for (int turn = 0; contender->form == FORM_PERSISTENT && turn < roots; turn++)
        TRY(strata_prepare(contender->team, &session->calls[turn], &contender->requests[turn]));
    TRY(call_once(session, contender, 0));
    contender->algorithm = strata_team_algorithm(contender->team);
    if (session->measurement->check && contender->form != FORM_NO_CALL)
        TRY(check(session, contender));
    TRY(batch(session, contender, few, &seconds));
    TRY(batch(session, contender, 2 * few, &seconds));
    double fit = session->measurement->seconds / MEASURE_BATCHES / (seconds + 1e-7);
    contender->calls = ((fit < MOST_CALLS ? (int)fit : MOST_CALLS) / roots + 1) * roots;
    return STRATA_OK;
}

static void summarize(struct contender *contender, const struct contender *first)
{
    double times[MEASURE_BATCHES], ratios[MEASURE_BATCHES];
    for (int b = 0; b < MEASURE_BATCHES; b++) {
        times[b] = contender->batches[b];
        ratios[b] = first->supported ? times[b] / first->batches[b] : 0;
    }
    contender->seconds = measure_median(times, MEASURE_BATCHES);
    contender->ratio = measure_median(ratios, MEASURE_BATCHES);
}

static strata_status race(struct session *session, struct contender *contenders, int count)
{
    for (int turn = 0; turn < session->workload.roots; turn++)
        session->calls[turn] = workload_call(&session->workload, turn);
    for (int i = 0; i < count; i++) {
        strata_status status = enter(session, &contenders[i]);
        contenders[i].supported = status == STRATA_OK;
        if (status != STRATA_ERR_UNSUPPORTED)
            TRY(status);
    }
    for (int b = 0; b < MEASURE_BATCHES; b++)
        for (int i = 0; i < count; i++) {
            struct contender *contender = &contenders[(b + i) % count];
            if (contender->supported)
                TRY(batch(session, contender, contender->calls, &contender->batches[b]));
        }
    for (int i = 0; i < count; i++)
        summarize(&contenders[i], &contenders[0]);
    return STRATA_OK;
}

strata_status measure(const struct measurement *measurement, struct cell cell,
                      struct contender *contenders, int count)
{
    struct session session = {.measurement = measurement, .round = (int)(cell.bytes % 1021)};
    for (struct contender *c = contenders; c < contenders + count; c++)
        *c = (struct contender){
            .team = c->team, .form = c->form, .work = c->work, .right = true, .algorithm = "none"};

    double short_of_memory = !workload_open(&session.workload, cell, measurement->control);
    strata_status status = measure_largest(measurement->control, &short_of_memory);
    if (status == STRATA_OK && short_of_memory != 0)
        status = FAIL(STRATA_ERR_RESOURCE, "a rank has no memory for %s of %zu bytes",
                      strata_collective_name(cell.collective), cell.bytes);
    if (status == STRATA_OK)
        status = race(&session, contenders, count);

    for (int i = 0; i < count; i++)
        for (int turn = 0; turn < WORKLOAD_ROOTS; turn++)
            strata_request_free(contenders[i].requests[turn]);
    workload_close(&session.workload);
    return status;
}
