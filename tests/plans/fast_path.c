/* Repeats small calls for the script `instructions`, which runs this under callgrind. For each case
 * it prints a name and the number of calls.
 *
 * Rank 0 is the one that is counted. It starts each call after rank 1 has, so that it never waits
 * and the count is the same however busy the machine is. */
#include "base/util.h"
#include "support/job.h"

#include <stdio.h>
#include <string.h>

enum { RANKS = 2, WARM_UP = 40, CALLS = 160, MOST_ELEMENTS = 4 };

/* What a program built with the header of version 1.0 passes. */
#define SIZE_IN_1_0 offsetof(strata_call, in_datatype)

typedef strata_status call_fn(strata_team *team, const strata_call *call);

static strata_status blocking(strata_team *team, const strata_call *call)
{
    switch (call->collective) {
    case STRATA_BARRIER: return strata_barrier(team);
    case STRATA_BROADCAST: return strata_broadcast(team, call->out, 1, call->type, call->root);
    default: return strata_allreduce(team, call->in, call->out, 1, call->type, call->op);
    }
}

static const struct test_case {
    const char *name;
    call_fn *function;
    strata_collective collective;
    int root;
    size_t size; /* 0 for today's */
} cases[] = {
    {"allreduce", blocking, STRATA_ALLREDUCE, 0, 0},
    {"barrier", blocking, STRATA_BARRIER, 0, 0},
    {"broadcast-root", blocking, STRATA_BROADCAST, 0, 0},
    {"broadcast", blocking, STRATA_BROADCAST, 1, 0},
    {"allreduce-run", strata_run, STRATA_ALLREDUCE, 0, 0},
    {"allreduce-run-1.0", strata_run, STRATA_ALLREDUCE, 0, SIZE_IN_1_0},
    {"barrier-run-1.0", strata_run, STRATA_BARRIER, 0, SIZE_IN_1_0},
    {"broadcast-run-1.0", strata_run, STRATA_BROADCAST, 1, SIZE_IN_1_0},
    {"alltoall", strata_run, STRATA_ALLTOALL, 0, 0},
    {"alltoallv", strata_run, STRATA_ALLTOALLV, 0, 0},
    {"alltoallv-1.0", strata_run, STRATA_ALLTOALLV, 0, SIZE_IN_1_0},
    {"allgatherv", strata_run, STRATA_ALLGATHERV, 0, 0},
    {"gatherv", strata_run, STRATA_GATHERV, 0, 0},
    {"scatterv", strata_run, STRATA_SCATTERV, 1, 0},
};

/* Callgrind knows these two by name, so they must stay whole. */
strata_status counted_call(call_fn *function, strata_team *team, const strata_call *call);
void end_of_case(const char *name);

__attribute__((noinline)) strata_status counted_call(call_fn *function, strata_team *team,
                                                     const strata_call *call)
{
    volatile strata_status status = function(team, call); /* no tail call */
    return status;
}

__attribute__((noinline)) void end_of_case(const char *name)
{
    printf("%s %d\n", name, CALLS);
    fflush(stdout);
}

static void take_part(struct rank *self, const strata_call *call)
{
    strata_request *request;
    CHECK_OK(strata_post(self->world, call, &request));
    CHECK_OK(strata_test(request, &(bool){false}));
    CHECK(rank_barrier(self));
    CHECK(rank_barrier(self));
    CHECK_OK(strata_request_free(request));
}

static void repeat(struct rank *self, const struct test_case *test)
{
    double in[RANKS * MOST_ELEMENTS] = {0};
    double out[RANKS * MOST_ELEMENTS] = {0};
    for (int turn = 0; turn < WARM_UP + CALLS; turn++) {
        strata_call call =
            STRATA_CALL(test->collective, .in = in, .out = out, .count = 1, .type = STRATA_FLOAT64,
                        .op = STRATA_SUM, .root = test->root);
        /* Uneven calls have other counts each time. */
        size_t count = 1 + (size_t)turn % MOST_ELEMENTS, counts[RANKS] = {count, count};
        if (strchr(test->name, 'v')) {
            call.count = count;
            call.in_counts = call.out_counts = counts;
        }
        call.size = test->size ? test->size : call.size;
        if (self->rank == 1) {
            take_part(self, &call);
            continue;
        }
        CHECK(rank_barrier(self));
        CHECK_OK(turn < WARM_UP ? test->function(self->world, &call)
                                : counted_call(test->function, self->world, &call));
        CHECK(rank_barrier(self));
    }
}

static void repeat_each(struct rank *self)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        repeat(self, &cases[i]);
        if (self->rank == 0)
            end_of_case(cases[i].name);
    }
}

int main(void)
{
    struct job job = {.ranks = RANKS, .settings = SETTINGS("WAIT=spin"), .seconds = 240};
    return !job_succeeds(&job, repeat_each);
}
