/* Nonblocking and persistent calls. */
#include "support/job.h"
#include "support/trial.h"
#include "support/unit.h"

static struct trial *open_large_sum(strata_team *team)
{
    return trial_open(
        &(struct shape){1, STRATA_ALLREDUCE, STRATA_INT32, STRATA_SUM, .count = 1 << 20}, team);
}

static void finish(struct trial *trial, strata_request *request)
{
    CHECK_OK(strata_wait(request));
    trial_check(trial);
    CHECK_OK(strata_request_free(request));
    trial_close(trial);
}

/* The ranks post one after the other, so the job hangs if posting waits for a peer. */
static void post_hundreds(struct rank *self)
{
    enum { TEAMS = 3, CALLS = 600 };
    strata_team *teams[TEAMS] = {self->world};
    struct trial *trials[CALLS];
    strata_request *requests[CALLS];
    int order[CALLS];
    CHECK_OK(strata_team_dup(self->world, NULL, &teams[1]));
    CHECK_OK(strata_team_split(self->world, self->rank % 2, -self->rank, NULL, &teams[2]));
    for (int turn = 0; turn < self->ranks; turn++) {
        /* Only the order within a team is common to the ranks. */
        for (int n = 0; turn == self->rank && n < CALLS; n++) {
            int team = (n / (CALLS / TEAMS) + self->rank) % TEAMS,
                i = n % (CALLS / TEAMS) * TEAMS + team;
            struct shape shape = shape_draw(i, strata_team_size(teams[team]), 50000);
            trials[i] = trial_open(&shape, teams[team]);
            CHECK_OK(trial_post(trials[i], &requests[i]));
        }
        CHECK(rank_barrier(self));
    }
    struct dice dice = dice_for(self->rank, 0);
    dice_permute(&dice, order, CALLS);
    for (int i = 0; i < CALLS; i++) {
        check_doing("waiting for call %d", order[i]);
        finish(trials[order[i]], requests[order[i]]);
    }
}

TEST(test_hundreds_outstanding)
{
    RUN_JOB(post_hundreds, .ranks = 4);
    RUN_JOB(post_hundreds, .layout = "2+1+2");
}

static void poll_until_done(struct rank *self)
{
    struct trial *trial = open_large_sum(self->world);
    strata_request *request;
    bool done = true;
    if (self->rank == 0) {
        CHECK_OK(trial_post(trial, &request));
        CHECK_OK(strata_test(request, &done));
        CHECK(!done);
        CHECK_STATUS(strata_start(request), STRATA_ERR_ARGUMENT);
    }
    CHECK(rank_barrier(self));
    if (self->rank != 0)
        CHECK_OK(trial_post(trial, &request));
    do
        CHECK_OK(strata_test(request, &done));
    while (!done);
    trial_check(trial);

    trial_refill(trial);
    CHECK_OK(strata_start(request));
    finish(trial, request);
}

TEST(test_testing_alone_completes_a_call) { RUN_JOB(poll_until_done, .layout = "2+1"); }

/* Rank 0 moves the sum only by calling `nudge`, and the others cannot finish it otherwise. */
static void finish_while_rank_0_is_busy(struct rank *self, void (*nudge)(struct rank *))
{
    _Atomic int *finished = self->shared;
    struct trial *trial = open_large_sum(self->world);
    strata_request *request;
    CHECK_OK(trial_post(trial, &request));
    while (self->rank == 0 && *finished < self->ranks - 1)
        nudge(self);
    finish(trial, request);
    ++*finished;
}

static void call_progress(struct rank *self) { CHECK_OK(strata_progress(self->world)); }

static void stay_away(struct rank *self)
{
    (void)self;
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void rely_on_progress_calls(struct rank *self)
{
    finish_while_rank_0_is_busy(self, call_progress);
}
static void rely_on_the_thread(struct rank *self) { finish_while_rank_0_is_busy(self, stay_away); }

TEST(test_progress_call) { RUN_JOB(rely_on_progress_calls, .layout = "2+1"); }

TEST(test_progress_thread)
{
    RUN_JOB(rely_on_the_thread, .ranks = 2, .settings = SETTINGS("PROGRESS_THREAD=1"));
    RUN_JOB(rely_on_the_thread, .layout = "2+1", .settings = SETTINGS("PROGRESS_THREAD=1"));
}

static void block_on_another_team(struct rank *self)
{
    strata_team *other;
    strata_request *request;
    CHECK_OK(strata_team_dup(self->world, NULL, &other));
    struct trial *trial = open_large_sum(self->world);
    CHECK_OK(trial_post(trial, &request));
    if (self->rank != 0)
        CHECK_OK(strata_wait(request));
    CHECK_OK(strata_barrier(other));
    finish(trial, request);
}

TEST(test_waiter_moves_other_teams)
{
    RUN_JOB(block_on_another_team, .ranks = 2);
    RUN_JOB(block_on_another_team, .layout = "2x1");
}

static void free_what_is_running(struct rank *self)
{
    strata_team *team;
    strata_request *request, *never_started;
    CHECK_OK(strata_team_dup(self->world, NULL, &team));
    struct trial *trial = open_large_sum(team);
    CHECK_OK(trial_post(trial, &request));
    CHECK_OK(strata_request_free(request));
    trial_check(trial);

    trial_refill(trial);
    CHECK_OK(trial_prepare(trial, &never_started));
    CHECK_OK(trial_post(trial, &request));
    CHECK_OK(strata_team_free(team));
    trial_check(trial);
    trial_close(trial);
}

TEST(test_freeing_completes_calls) { RUN_JOB(free_what_is_running, .layout = "2+1"); }

static void keep_left(const void *left, void *right, size_t count, strata_type type, void *context)
{
    (void)type, (void)context;
    for (size_t i = 0; i < count; i++)
        ((int32_t *)right)[i] = ((const int32_t *)left)[i];
}

static void outlive_the_op(struct rank *self)
{
    int32_t value = 40 + self->rank;
    strata_op op;
    strata_request *request;
    CHECK_OK(strata_op_create(keep_left, NULL, false, &op));
    strata_call call = STRATA_CALL(STRATA_ALLREDUCE, .in = &value, .out = &value, .count = 1,
                                   .type = STRATA_INT32, .op = op);
    CHECK_OK(strata_prepare(self->world, &call, &request));
    CHECK_OK(strata_op_free(op));
    CHECK_STATUS(strata_run(self->world, &call), STRATA_ERR_ARGUMENT);
    CHECK_OK(strata_start(request));
    CHECK_OK(strata_wait(request));
    CHECK_EQUAL(value, 40);
}

static void keep_right(const void *left, void *right, size_t count, strata_type type, void *context)
{
    (void)left, (void)right, (void)count, (void)type, (void)context;
}

/* A new op may get a freed one's handle, while the team remembers calls by their handles. */
static void replace_the_op(struct rank *self)
{
    for (int round = 0; round < 70000; round++) {
        int32_t value = self->rank;
        strata_op op;
        CHECK_OK(strata_op_create(round % 3 ? keep_right : keep_left, NULL, false, &op));
        if (round < 3 || round % 256 == 0) {
            CHECK_OK(strata_allreduce(self->world, &value, &value, 1, STRATA_INT32, op));
            CHECK_EQUAL(value, round % 3 ? self->ranks - 1 : 0);
        }
        CHECK_OK(strata_op_free(op));
    }
}

TEST(test_new_op_replaces_a_freed_one) { RUN_JOB(replace_the_op, .ranks = 2); }

TEST(test_request_keeps_a_freed_op) { RUN_JOB(outlive_the_op, .ranks = 3); }

TEST_MAIN(cmocka_unit_test(test_hundreds_outstanding),
          cmocka_unit_test(test_testing_alone_completes_a_call),
          cmocka_unit_test(test_progress_call), cmocka_unit_test(test_progress_thread),
          cmocka_unit_test(test_waiter_moves_other_teams),
          cmocka_unit_test(test_freeing_completes_calls),
          cmocka_unit_test(test_new_op_replaces_a_freed_one),
          cmocka_unit_test(test_request_keeps_a_freed_op))
