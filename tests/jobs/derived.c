/* Teams that are made with no message, and ranks that do not wait for each other. rank_barrier is
 * outside Strata, so a call that waited where it should not would hang the job. */
#include "support/job.h"
#include "support/trial.h"
#include "support/unit.h"

#include <pthread.h>
#include <unistd.h>

static strata_team *derive(strata_team *parent, uint64_t tag)
{
    strata_team *team;
    CHECK_OK(strata_team_derive(parent, NULL, 0, tag, NULL, &team));
    return team;
}

static void use(strata_team *team, strata_collective collective, size_t count, uint64_t seed)
{
    trial_once(&(struct shape){seed, collective, STRATA_INT32, STRATA_SUM, .count = count}, team);
}

/* The first message between two hosts waits for its connection. */
static void connect_all(const struct rank *self)
{
    strata_team *team;
    strata_team_options direct = {sizeof direct, SETTINGS("ALLTOALL_ALGORITHM=direct")};
    CHECK_OK(strata_team_dup(self->world, &direct, &team));
    use(team, STRATA_ALLTOALL, 1, 0);
    CHECK_OK(strata_team_free(team));
}

/* Those who only send make the team, all its calls and free it, before the others hear of it. */
static void run_ahead(struct rank *self)
{
    static const strata_collective collectives[] = {STRATA_BROADCAST, STRATA_SCATTER,
                                                    STRATA_SCATTERV,  STRATA_GATHER,
                                                    STRATA_GATHERV,   STRATA_REDUCE};
    int calls = *(int *)self->context;
    connect_all(self);
    for (size_t i = 0; i < COUNT_OF(collectives); i++) {
        bool early = (self->rank == 0) == (i < 3);
        CHECK(rank_barrier(self));
        CHECK(early || rank_barrier(self));
        strata_team *team = derive(self->world, i);
        for (int call = 0; call < calls; call++)
            use(team, collectives[i], call % 2 ? 2 : 250, call);
        CHECK_OK(strata_team_free(team));
        CHECK(!early || rank_barrier(self));
    }
}

TEST(test_senders_do_not_wait_for_receivers)
{
    RUN_JOB(run_ahead, .ranks = 2, .context = &(int){28});
    RUN_JOB(run_ahead, .ranks = 5, .context = &(int){28});
    RUN_JOB(run_ahead, .layout = "2x1", .context = &(int){64});
    RUN_JOB(run_ahead, .layout = "2x3", .context = &(int){28});
}

/* No call of a long series is the one at which the root must wait. */
static void stay_one_ahead(struct rank *self)
{
    connect_all(self);
    for (int call = 0; call < 300; call++) {
        CHECK(self->rank == 0 || rank_barrier(self));
        use(self->world, call % 2 ? STRATA_BROADCAST : STRATA_SCATTERV, 4, call);
        CHECK(self->rank != 0 || rank_barrier(self));
    }
}

TEST(test_a_root_never_waits_at_a_fixed_call)
{
    RUN_JOB(stay_one_ahead, .ranks = 3);
    RUN_JOB(stay_one_ahead, .layout = "2x1");
    RUN_JOB(stay_one_ahead, .layout = "2x2");
}

static void leave_out_a_late_rank(struct rank *self)
{
    static const strata_collective collectives[] = {STRATA_BROADCAST, STRATA_SCATTER,
                                                    STRATA_SCATTERV, STRATA_SCAN};
    connect_all(self);
    for (size_t i = 0; i < COUNT_OF(collectives); i++)
        for (int late = collectives[i] == STRATA_SCAN ? self->ranks - 1 : 1; late < self->ranks;
             late++) {
            CHECK(self->rank != late || rank_barrier(self));
            use(self->world, collectives[i], 4, 1);
            CHECK(self->rank == late || rank_barrier(self));
        }
}

TEST(test_nobody_waits_for_a_rank_whose_data_it_does_not_need)
{
    RUN_JOB(leave_out_a_late_rank, .ranks = 6);
    RUN_JOB(leave_out_a_late_rank, .layout = "3x1");
}

/* ---- Any order ---- */

enum { TEAMS = 8 };

static void post_in_any_order(struct rank *self)
{
    struct dice own = dice_for(7, self->rank);
    for (uint64_t round = 0; round < 40; round++) {
        strata_team *teams[TEAMS];
        struct trial *trials[TEAMS];
        strata_request *requests[TEAMS];
        int order[TEAMS];
        dice_permute(&own, order, TEAMS);
        for (const int *i = order; i < order + TEAMS; i++) {
            struct shape shape = shape_draw(round * TEAMS + *i, self->ranks, 400000);
            teams[*i] = derive(self->world, round * TEAMS + *i);
            trials[*i] = trial_open(&shape, teams[*i]);
            CHECK_OK(trial_post(trials[*i], &requests[*i]));
        }
        dice_permute(&own, order, TEAMS);
        for (const int *i = order; i < order + TEAMS; i++) {
            CHECK_OK(strata_wait(requests[*i]));
            trial_check(trials[*i]);
            CHECK_OK(strata_team_free(teams[*i]));
            trial_close(trials[*i]);
        }
    }
}

TEST(test_ranks_use_teams_in_different_orders)
{
    RUN_JOB(post_in_any_order, .ranks = 3);
    RUN_JOB(post_in_any_order, .layout = "2+2");
}

struct worker {
    pthread_t thread;
    strata_team *world;
    uint64_t index;
};

static void *derive_and_use(void *argument)
{
    const struct worker *worker = argument;
    for (uint64_t round = 0; round < 60; round++) {
        strata_team *team = derive(worker->world, round * TEAMS + worker->index);
        struct shape shape =
            shape_draw_of(STRATA_GATHER + round % 9, round, strata_team_size(team), 100000);
        struct trial *trial = trial_open(&shape, team);
        CHECK_OK(trial_run(trial));
        trial_check(trial);
        trial_close(trial);
        CHECK_OK(strata_team_free(team));
    }
    return NULL;
}

static void derive_in_threads(struct rank *self)
{
    struct worker workers[3];
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        workers[i] = (struct worker){.world = self->world, .index = i};
        CHECK(pthread_create(&workers[i].thread, NULL, derive_and_use, &workers[i]) == 0);
    }
    for (size_t i = 0; i < COUNT_OF(workers); i++)
        pthread_join(workers[i].thread, NULL);
}

TEST(test_threads_derive_teams_at_once)
{
    RUN_JOB(derive_in_threads, .layout = "2+1", .threads = true);
}

/* ---- Failing ---- */

/* Rank 1 derives the team only after rank 0 has waited for long enough to ask about it. */
static void come_late(struct rank *self)
{
    if (self->rank == 1) {
        strata_request *request;
        CHECK_OK(strata_post(self->world, &STRATA_CALL(STRATA_BARRIER), &request));
        for (double until = seconds_now() + 1.5; seconds_now() < until; usleep(1000))
            CHECK_OK(strata_progress(self->world));
        use(derive(self->world, 1), STRATA_ALLREDUCE, 1, 0);
        CHECK_OK(strata_request_free(request));
    } else {
        use(derive(self->world, 1), STRATA_ALLREDUCE, 1, 0);
        CHECK_OK(strata_barrier(self->world));
    }
}

static void free_unused(struct rank *self)
{
    strata_team *team = derive(self->world, 1);
    if (self->rank == 0) {
        CHECK_STATUS(strata_barrier(team), STRATA_ERR_MISMATCH);
        CHECK_ERROR_SAYS("rank 0 called barrier, rank 1 freed the team");
    }
    CHECK_OK(strata_team_free(team));
}

static void abort_a_team(struct rank *self)
{
    strata_team *team = derive(self->world, 1);
    CHECK(rank_barrier(self));
    if (self->rank == 1)
        strata_team_abort(team, "it has seen enough");
    CHECK_STATUS(strata_barrier(team), STRATA_ERR_ABORTED);
    CHECK_ERROR_SAYS("rank 1 aborted the team: it has seen enough");
    use(self->world, STRATA_ALLREDUCE, 1, 0);
}

/* Rank 0 gives up on a large exchange and reuses its buffer, which rank 1 must then not take. */
static void withdraw_an_offer(struct rank *self)
{
    enum { BYTES = 1 << 20 };
    static char in[2 * BYTES], out[2 * BYTES];
    strata_team *team = derive(self->world, 1);
    CHECK_OK(strata_team_set_timeout(team, self->rank ? 30 : 0.1));
    CHECK(self->rank == 0 || rank_barrier(self));
    CHECK_STATUS(strata_alltoall(team, in, out, BYTES, STRATA_BYTE), STRATA_ERR_TIMEOUT);
    CHECK(self->rank == 1 || rank_barrier(self));
}

TEST(test_a_failed_sender_is_not_read)
{
    RUN_JOB(withdraw_an_offer, .ranks = 2, .settings = SETTINGS("SINGLE_COPY=on"));
}

static void time_out(struct rank *self)
{
    strata_team *team = derive(self->world, 1);
    CHECK_STATUS(strata_team_set_timeout(team, -1), STRATA_ERR_ARGUMENT);
    CHECK_OK(strata_team_set_timeout(team, 0.2));
    if (self->rank == 0)
        CHECK_STATUS(strata_barrier(team), STRATA_ERR_TIMEOUT);
    CHECK(rank_barrier(self));
}

static void on_a_node_and_on_two(rank_fn *function)
{
    RUN_JOB(function, .ranks = 2);
    RUN_JOB(function, .layout = "2x1");
}

TEST(test_not_yet_is_no_mismatch) { on_a_node_and_on_two(come_late); }
TEST(test_freed_is_a_mismatch) { on_a_node_and_on_two(free_unused); }
TEST(test_abort) { on_a_node_and_on_two(abort_a_team); }
TEST(test_a_timeout_that_is_set_later) { on_a_node_and_on_two(time_out); }

static void list_badly(struct rank *self)
{
    strata_team *team;
    CHECK_STATUS(strata_team_derive(self->world, (int[]){0, 0}, 2, 1, NULL, &team),
                 STRATA_ERR_ARGUMENT);
    CHECK_ERROR_SAYS("strata_team_derive: rank 0 is listed twice");
    CHECK_STATUS(strata_team_derive(self->world, (int[]){!self->rank}, 1, 1, NULL, &team),
                 STRATA_ERR_ARGUMENT);
    CHECK(!team);
}

TEST(test_bad_lists) { RUN_JOB(list_badly, .ranks = 2); }

/* Two rows of 32 slots take as many bytes as four rows of 8. The second team must not read the
 * first one's data as the state of its late rank. */
static void follow_a_team_with_other_rows(struct rank *self)
{
    strata_team *team;
    if (self->rank < 2) {
        CHECK_OK(strata_team_derive(self->world, (int[]){0, 1}, 2, 0, NULL, &team));
        for (int call = 0; call < 32; call++)
            use(team, STRATA_ALLREDUCE, 100, (uint64_t)call);
        CHECK_OK(strata_team_free(team));
    }
    CHECK(rank_barrier(self));
    strata_team_options few_slots = {sizeof few_slots, SETTINGS("BANKS=2")};
    CHECK_OK(strata_team_derive(self->world, NULL, 0, 1, &few_slots, &team));
    usleep(self->rank == 1 ? 200000 : 0);
    use(team, STRATA_ALLREDUCE, 1, 0);
}

TEST(test_recycled_memory_starts_clean) { RUN_JOB(follow_a_team_with_other_rows, .ranks = 4); }

TEST_MAIN(cmocka_unit_test(test_recycled_memory_starts_clean),
          cmocka_unit_test(test_senders_do_not_wait_for_receivers),
          cmocka_unit_test(test_a_root_never_waits_at_a_fixed_call),
          cmocka_unit_test(test_nobody_waits_for_a_rank_whose_data_it_does_not_need),
          cmocka_unit_test(test_ranks_use_teams_in_different_orders),
          cmocka_unit_test(test_threads_derive_teams_at_once),
          cmocka_unit_test(test_not_yet_is_no_mismatch), cmocka_unit_test(test_freed_is_a_mismatch),
          cmocka_unit_test(test_abort), cmocka_unit_test(test_a_timeout_that_is_set_later),
          cmocka_unit_test(test_a_failed_sender_is_not_read), cmocka_unit_test(test_bad_lists))
