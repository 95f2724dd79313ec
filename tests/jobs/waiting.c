/* Ranks that are late, absent after a call, far ahead, or short of cores. */
#include "bench/footprint.h"
#include "support/job.h"
#include "support/trial.h"
#include "support/unit.h"

#include <sched.h>

static void pause_ms(long milliseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL);
}

/* rank_barrier makes no progress, so the job hangs if a returning rank still owes anything. */
static void leave_after_each_call(struct rank *self)
{
    int turn = 0;
    for (strata_collective collective = 0; collective < TRIAL_COLLECTIVES; collective++)
        for (size_t count = 1; count <= 50000; count *= 50000, turn++) {
            struct shape shape = {turn,       collective, STRATA_INT32,
                                  STRATA_SUM, count,      turn % self->ranks,
                                  false,      APART,      turn % 3 == 0};
            if (self->rank == turn / 2 % self->ranks)
                pause_ms(turn ? 2 : 50);
            trial_once(&shape, self->world);
            CHECK(rank_barrier(self));
        }
}

TEST(test_no_debts_on_return)
{
    RUN_JOB(leave_after_each_call, .ranks = 4);
    RUN_JOB(leave_after_each_call, .layout = "3x1");
    RUN_JOB(leave_after_each_call, .layout = "2x2");
}

static void broadcast_indices(struct rank *self)
{
    enum { CALLS = 200000, WARM_UP = 1000 };
    long heap_before = 0;
    for (int32_t i = 0; i < CALLS; i++) {
        int32_t value = self->rank == 0 ? i : -1;
        if (i == WARM_UP)
            heap_before = footprint_now().heap_bytes;
        if (self->rank == 3 && i % (CALLS / 2) == 0)
            pause_ms(300);
        CHECK_OK(strata_broadcast(self->world, &value, 1, STRATA_INT32, 0));
        CHECK_EQUAL(value, i);
    }
    CHECK(footprint_now().heap_bytes - heap_before < 4 << 20);
}

TEST(test_root_runs_ahead_in_bounded_memory)
{
    RUN_JOB(broadcast_indices, .layout = "2x2", .seconds = 240);
}

static void keep_to_two_cores(void)
{
    cpu_set_t allowed;
    CHECK(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    for (int cpu = CPU_SETSIZE - 1; CPU_COUNT(&allowed) > 2; cpu--)
        CPU_CLR(cpu, &allowed);
    CHECK(sched_setaffinity(0, sizeof allowed, &allowed) == 0);
}

/* A rank that spins through its time slices burns a millisecond or more on each call. Processor
 * time shows that whatever else the machine is doing. */
static void sum_in_a_crowd(struct rank *self)
{
    enum { CALLS = 10000 };
    keep_to_two_cores();
    CHECK_OK(strata_init_hosted(&self->host, &self->options, &self->world));
    clock_t start = clock();
    for (int32_t i = 0; i < CALLS; i++) {
        int32_t sum = i + self->rank;
        CHECK_OK(strata_allreduce(self->world, &sum, &sum, 1, STRATA_INT32, STRATA_SUM));
        CHECK_EQUAL(sum, 6 * i + 15);
    }
    CHECK((double)(clock() - start) / CLOCKS_PER_SEC / CALLS < 300e-6);
    CHECK_OK(strata_finalize(self->world));
}

TEST(test_crowded_ranks_yield)
{
    RUN_JOB(sum_in_a_crowd, .ranks = 6, .manual = true, .seconds = 240);
}

static void count_progress(void *context) { ++*(_Atomic int *)((struct rank *)context)->shared; }

static void wait_on_the_host(struct rank *self)
{
    const _Atomic int *calls = self->shared;
    if (self->rank == 0)
        self->host.progress = count_progress;
    CHECK_OK(strata_init_hosted(&self->host, &self->options, &self->world));
    for (int before = *calls; self->rank == 1 && *calls < before + 10;)
        pause_ms(1);
    CHECK_OK(strata_barrier(self->world));
    CHECK_OK(strata_finalize(self->world));
}

TEST(test_waiter_calls_the_host)
{
    RUN_JOB(wait_on_the_host, .ranks = 2, .manual = true);
    RUN_JOB(wait_on_the_host, .layout = "2x1", .manual = true);
}

TEST_MAIN(cmocka_unit_test(test_no_debts_on_return),
          cmocka_unit_test(test_root_runs_ahead_in_bounded_memory),
          cmocka_unit_test(test_crowded_ranks_yield), cmocka_unit_test(test_waiter_calls_the_host))
