/* Different teams on different threads. ThreadSanitizer runs these too. */
#include "support/job.h"
#include "support/mix.h"
#include "support/unit.h"

#include <pthread.h>

enum { THREADS = 4 };

struct worker {
    pthread_t thread;
    const struct rank *self;
    int index;
    strata_team *team;
};

static void run_workers(struct rank *self, void *(*work)(void *))
{
    struct worker workers[THREADS];
    for (int t = 0; t < THREADS; t++) {
        workers[t] = (struct worker){.self = self, .index = t};
        CHECK_OK(strata_team_dup(self->world, NULL, &workers[t].team));
    }
    for (int t = 0; t < THREADS; t++)
        CHECK(pthread_create(&workers[t].thread, NULL, work, &workers[t]) == 0);
    for (int t = 0; t < THREADS; t++)
        CHECK(pthread_join(workers[t].thread, NULL) == 0);
}

static void *post_sums(void *argument)
{
    const struct worker *worker = argument;
    int32_t mine = 10 * worker->index + worker->self->rank, sum;
    strata_call call = STRATA_CALL(STRATA_ALLREDUCE, .type = STRATA_INT32, .op = STRATA_SUM,
                                   .in = &mine, .out = &sum, .count = 1);
    for (int i = 0; i < *(const int *)worker->self->context; i++) {
        strata_request *request;
        sum = -1;
        CHECK_OK(strata_post(worker->team, &call, &request));
        CHECK_OK(strata_wait(request));
        CHECK_EQUAL(sum, 20 * worker->index + 1);
        CHECK_OK(strata_request_free(request));
    }
    CHECK_OK(strata_team_free(worker->team));
    return NULL;
}

static void sum_on_threads(struct rank *self) { run_workers(self, post_sums); }

TEST(test_sums)
{
    RUN_JOB(sum_on_threads, .ranks = 2, .threads = true, .context = &(int){10000}, .seconds = 240);
    RUN_JOB(sum_on_threads, .layout = "2x1", .threads = true, .context = &(int){1000},
            .seconds = 240);
}

static void *play_mix(void *argument)
{
    const struct worker *worker = argument;
    mix_run(worker->team,
            &(struct mix){.seed = 100 + worker->index, .cases = 24, .max_bytes = 30000});
    return NULL;
}

static void mix_on_threads(struct rank *self) { run_workers(self, play_mix); }

TEST(test_any_calls_and_new_teams)
{
    RUN_JOB(mix_on_threads, .ranks = 3, .threads = true, .seconds = 240);
    RUN_JOB(mix_on_threads, .layout = "2+1", .threads = true, .seconds = 240);
}

TEST(test_beside_the_progress_thread)
{
    RUN_JOB(mix_on_threads, .layout = "2+1", .threads = true,
            .settings = SETTINGS("PROGRESS_THREAD=1"), .seconds = 240);
}

static void *create_teams(void *argument)
{
    const struct worker *worker = argument;
    for (int round = 0; round < 20; round++) {
        strata_team *team;
        int32_t sum = worker->index;
        CHECK_OK(strata_team_create(worker->self->world, (const int[]){2, 0, 1}, 3, worker->index,
                                    NULL, &team));
        CHECK_OK(strata_allreduce(team, &sum, &sum, 1, STRATA_INT32, STRATA_SUM));
        CHECK_EQUAL(sum, 3 * worker->index);
        CHECK_OK(strata_team_free(team));
    }
    return NULL;
}

static void create_on_threads(struct rank *self) { run_workers(self, create_teams); }

TEST(test_tags_keep_new_teams_apart)
{
    RUN_JOB(create_on_threads, .layout = "2+1", .threads = true);
}

static void *create_one_team(void *argument)
{
    struct worker *worker = argument;
    CHECK_OK(strata_team_create(worker->self->world, (const int[]){0, 1}, 2, worker->index, NULL,
                                &worker->team));
    return NULL;
}

/* Rank 0 starts on more teams than it has cells in its mailbox, and rank 1 wants the last first. */
static void create_a_crowd(struct rank *self)
{
    struct worker workers[40];
    for (int i = 0; i < 40; i++) {
        workers[i] = (struct worker){.self = self, .index = self->rank ? 39 - i : i};
        if (self->rank == 0)
            CHECK_EQUAL(pthread_create(&workers[i].thread, NULL, create_one_team, &workers[i]), 0);
    }
    rank_barrier(self);
    for (int i = 0; i < 40; i++) {
        if (self->rank == 0)
            pthread_join(workers[i].thread, NULL);
        else
            create_one_team(&workers[i]);
    }
}

TEST(test_many_teams_in_the_making) { RUN_JOB(create_a_crowd, .ranks = 2, .threads = true); }

TEST_MAIN(cmocka_unit_test(test_sums), cmocka_unit_test(test_any_calls_and_new_teams),
          cmocka_unit_test(test_beside_the_progress_thread),
          cmocka_unit_test(test_tags_keep_new_teams_apart),
          cmocka_unit_test(test_many_teams_in_the_making))
