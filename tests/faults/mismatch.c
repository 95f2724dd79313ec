/* Ranks that disagree get an error that names both sides, and never wrong data. */
#include "fault.h"
#include "support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST = 40000 };

struct side {
    strata_collective collective;
    size_t count;
    strata_type type;
    strata_op op;
    int root;
    const char *words;
};

#define SUM3                                                                                       \
    {                                                                                              \
        STRATA_ALLREDUCE, 3, STRATA_FLOAT64, STRATA_SUM, 0, "allreduce(3 x float64, sum)"          \
    }

/* The last rank makes the second call, and all others the first. */
static const struct side quarrels[][2] = {
    {SUM3, {STRATA_ALLREDUCE, 4, STRATA_FLOAT64, STRATA_SUM, 0, "allreduce(4 x float64, sum)"}},
    {SUM3, {STRATA_ALLREDUCE, 0, STRATA_FLOAT64, STRATA_SUM, 0, "allreduce(0 x float64, sum)"}},
    {SUM3,
     {STRATA_ALLREDUCE, MOST, STRATA_FLOAT64, STRATA_SUM, 0, "allreduce(40000 x float64, sum)"}},
    {SUM3, {STRATA_ALLREDUCE, 3, STRATA_INT64, STRATA_SUM, 0, "allreduce(3 x int64, sum)"}},
    {SUM3, {STRATA_ALLREDUCE, 3, STRATA_FLOAT64, STRATA_MAX, 0, "allreduce(3 x float64, max)"}},
    {SUM3, {STRATA_SCAN, 3, STRATA_FLOAT64, STRATA_SUM, 0, "scan(3 x float64, sum)"}},
    {SUM3, {STRATA_BARRIER, 0, 0, 0, 0, "barrier"}},
    {{STRATA_BROADCAST, 2, STRATA_BYTE, 0, 0, "broadcast(2 x byte, root 0)"},
     {STRATA_BROADCAST, 2, STRATA_BYTE, 0, 1, "broadcast(2 x byte, root 1)"}},
    {{STRATA_REDUCE, MOST, STRATA_INT8, STRATA_SUM, 1, "reduce(40000 x int8, sum, root 1)"},
     {STRATA_REDUCE, MOST, STRATA_INT8, STRATA_SUM, 0, "reduce(40000 x int8, sum, root 0)"}},
    {{STRATA_ALLTOALL, 1, STRATA_OPAQUE(24), 0, 0, "alltoall(1 x opaque[24])"},
     {STRATA_ALLGATHER, 1, STRATA_OPAQUE(24), 0, 0, "allgather(1 x opaque[24])"}},
};

static strata_call call_of(const struct side *side, double *buffer)
{
    return STRATA_CALL(side->collective, .in = buffer, .out = buffer + MOST, .count = side->count,
                       .type = side->type, .op = side->op, .root = side->root);
}

static void check_names(const struct rank *self, const struct side sides[2], int call)
{
    char text[200];
    snprintf(text, sizeof text, "mismatch in call %d: rank ", call);
    CHECK_ERROR_SAYS(text);
    snprintf(text, sizeof text, " called %s, rank %d called %s", sides[0].words, self->ranks - 1,
             sides[1].words);
    CHECK_ERROR_SAYS(text);
}

/* A rank that needs nothing from the other side may finish the call, but not the barrier after it.
 * Ranks then stay out of Strata, where they answer nobody. */
static void quarrel_blocking(struct rank *self)
{
    double *buffer = check_calloc((size_t)2 * MOST, sizeof *buffer);
    for (size_t i = 0; i < COUNT_OF(quarrels); i++) {
        strata_team *team = dup_with(self->world, NULL);
        const struct side *side = &quarrels[i][self->rank == self->ranks - 1];
        check_doing("%s against %s", quarrels[i][0].words, quarrels[i][1].words);
        for (int call = 0; call < 40; call++)
            CHECK_OK(sum_ranks(team, 3));
        double start = seconds_now();
        strata_call call = call_of(side, buffer);
        strata_status status = strata_run(team, &call);
        if (quarrels[i][0].collective == STRATA_ALLREDUCE && side == quarrels[i])
            CHECK_STATUS(status, STRATA_ERR_MISMATCH);
        CHECK_STATUS(strata_barrier(team), STRATA_ERR_MISMATCH);
        CHECK(seconds_now() - start < 2 * patience());
        check_names(self, quarrels[i], 41);
        if (i % 2)
            rank_barrier(self);
        CHECK_OK(strata_team_free(team));
        rank_barrier(self);
    }
    free(buffer);
}

TEST(test_every_field_on_a_node) { RUN_JOB(quarrel_blocking, .ranks = 3); }
TEST(test_every_field_across_nodes) { RUN_JOB(quarrel_blocking, .layout = "2+2+1"); }

static void quarrel_at_once(struct rank *self)
{
    enum { QUARRELS = COUNT_OF(quarrels) };
    strata_team *teams[QUARRELS];
    strata_request *calls[QUARRELS], *barriers[QUARRELS];
    double *buffers = check_calloc((size_t)QUARRELS * 2 * MOST, sizeof *buffers);
    for (int i = 0; i < QUARRELS; i++)
        teams[i] = dup_with(self->world, NULL);
    for (int i = 0; i < QUARRELS; i++) {
        strata_call call =
            call_of(&quarrels[i][self->rank == self->ranks - 1], buffers + i * 2 * MOST);
        CHECK_OK(strata_post(teams[i], &call, &calls[i]));
        CHECK_OK(strata_post(teams[i], &STRATA_CALL(STRATA_BARRIER), &barriers[i]));
    }
    CHECK_OK(sum_ranks(self->world, 100));
    if (self->context)
        sleep_for(0.3);
    for (int i = 0; i < QUARRELS; i++) {
        CHECK_STATUS(test_until_done(barriers[i]), STRATA_ERR_MISMATCH);
        check_names(self, quarrels[i], 1);
        if (self->options.threads) /* that job is strict */
            CHECK_STATUS(strata_wait(calls[i]), STRATA_ERR_MISMATCH);
    }
    free(buffers);
}

TEST(test_by_testing_alone) { RUN_JOB(quarrel_at_once, .layout = "2x2"); }
TEST(test_one_rank_a_node) { RUN_JOB(quarrel_at_once, .layout = "4x1"); }

TEST(test_with_the_progress_thread)
{
    bool computes = true;
    RUN_JOB(quarrel_at_once, .layout = "1+2", .settings = SETTINGS("PROGRESS_THREAD=1"),
            .context = &computes);
}

TEST(test_strict_mode_lets_nobody_through)
{
    RUN_JOB(quarrel_at_once, .layout = "2+1", .settings = SETTINGS("STRICT=1"), .threads = true);
}

/* Neither waits in the call itself, and the calls after it agree. */
static void two_roots(struct rank *self)
{
    int later_calls = *(int *)self->context;
    strata_team *team = dup_with(self->world, NULL);
    int value = self->rank;
    CHECK_OK(strata_broadcast(team, &value, 1, STRATA_INT32, self->rank));
    for (int i = 0; i < later_calls; i++)
        CHECK_OK(strata_broadcast(team, &value, 0, STRATA_INT32, 0));
    CHECK_STATUS(strata_barrier(team), STRATA_ERR_MISMATCH);
    CHECK_ERROR_SAYS(later_calls > 128 ? "too old to recall"
                                       : "mismatch in call 1: rank 0 called broadcast(1 x int32, "
                                         "root 0), rank 1 called broadcast(1 x int32, root 1)");
}

TEST(test_found_in_a_later_call)
{
    int later_calls[] = {0, 14, 15, 100, 300};
    for (size_t i = 0; i < COUNT_OF(later_calls); i++) {
        RUN_JOB(two_roots, .ranks = 2, .context = &later_calls[i]);
        RUN_JOB(two_roots, .layout = "2x1", .context = &later_calls[i]);
    }
}

static void far_ahead(struct rank *self)
{
    strata_team *team = dup_with(self->world, NULL);
    for (int i = 0; i < 300 && self->rank == 1; i++)
        CHECK_OK(strata_broadcast(team, NULL, 0, STRATA_BYTE, 0));
    CHECK_STATUS(strata_barrier(team), STRATA_ERR_MISMATCH);
    CHECK_ERROR_SAYS("rank 0 called barrier, and rank 1 has gone on without it");
}

TEST(test_a_rank_beyond_the_journal) { RUN_JOB(far_ahead, .ranks = 2); }

static void other_vectors(struct rank *self)
{
    strata_team *team = dup_with(self->world, NULL);
    size_t counts[] = {1 + (size_t)self->rank, 2 - (size_t)self->rank};
    char in[4] = {0}, out[4];
    CHECK_STATUS(strata_allgatherv(team, in, out, counts, NULL, STRATA_BYTE), STRATA_ERR_MISMATCH);
    CHECK_ERROR_SAYS("rank 1 called allgatherv(3 x byte) with other counts");

    size_t sent[] = {1, 1};
    size_t expected[] = {1 + (size_t)self->rank, 1};
    for (int strict = 0; strict < 2; strict++) {
        team = dup_with(self->world, SETTINGS(strict ? "STRICT=1" : "STRICT=0"));
        strata_status status =
            strata_alltoallv(team, in, sent, NULL, out, expected, NULL, STRATA_BYTE);
        /* Outside strict mode, the sender finds out in its next call. */
        CHECK_STATUS(self->rank == 0 && !strict && !status ? strata_barrier(team) : status,
                     STRATA_ERR_MISMATCH);
        CHECK_ERROR_SAYS("rank 0 sends 1 elements to rank 1, which expects 2");
    }
}

TEST(test_count_vectors)
{
    RUN_JOB(other_vectors, .ranks = 2);
    RUN_JOB(other_vectors, .layout = "2x1");
}

/* The root has sent and left Strata, and no other rank of its node can speak for it. */
static void send_more_and_leave(struct rank *self)
{
    int32_t data[4] = {0};
    strata_team *team = dup_with(self->world, NULL);
    strata_status status = strata_broadcast(team, data, self->rank ? 2 : 4, STRATA_INT32, 0);
    CHECK_STATUS(status, self->rank ? STRATA_ERR_MISMATCH : STRATA_OK);
    if (self->rank)
        CHECK_ERROR_SAYS("broadcast(2 x int32, root 0), and rank 0 has sent the data of another");
    CHECK(rank_barrier(self));
}

TEST(test_a_sender_that_has_left) { RUN_JOB(send_more_and_leave, .layout = "2x1"); }

/* Rank 1 skips a call on a team, and another on the world. */
static void skip_calls(struct rank *self)
{
    strata_team *freed = dup_with(self->world, NULL);
    strata_team *kept = dup_with(self->world, NULL);
    if (self->rank == 1) {
        CHECK_OK(strata_team_free(freed));
    } else {
        CHECK_STATUS(sum_ranks(freed, 1), STRATA_ERR_MISMATCH);
        CHECK_ERROR_SAYS("call 1: rank 0 called allreduce(1 x int32, sum), rank 1 freed the team");
        CHECK_STATUS(strata_barrier(kept), STRATA_ERR_MISMATCH);
        CHECK_STATUS(sum_ranks(self->world, 1), STRATA_ERR_MISMATCH);
    }
    CHECK_STATUS(strata_finalize(self->world), STRATA_ERR_MISMATCH);
    CHECK_ERROR_SAYS("rank 0 called allreduce(1 x int32, sum), rank 1 called barrier");
    self->world = NULL;
}

TEST(test_freeing_and_finalizing)
{
    RUN_JOB(skip_calls, .ranks = 2);
    RUN_JOB(skip_calls, .layout = "2x1");
}

/* Rank 1 has sent the wrong thing and computes. Only its local peer, in another team's call, can
 * tell. */
static void informant(struct rank *self)
{
    strata_team *team = dup_with(self->world, NULL);
    strata_team *ends;
    CHECK_OK(strata_team_split(self->world, self->rank == 1 ? -1 : 0, 0, NULL, &ends));
    char data[2] = {0};
    if (self->rank == 0) {
        CHECK_STATUS(strata_broadcast(team, data, 1, STRATA_BYTE, 1), STRATA_ERR_MISMATCH);
        CHECK_ERROR_SAYS("rank 1 called broadcast(2 x byte, root 1)");
    }
    if (self->rank == 1)
        CHECK_OK(strata_broadcast(team, data, 2, STRATA_BYTE, 1));
    else
        CHECK_OK(strata_barrier(ends));
    rank_barrier(self);
}

TEST(test_a_local_peer_answers) { RUN_JOB(informant, .layout = "1+2"); }

TEST_MAIN(cmocka_unit_test(test_every_field_on_a_node),
          cmocka_unit_test(test_every_field_across_nodes), cmocka_unit_test(test_by_testing_alone),
          cmocka_unit_test(test_one_rank_a_node), cmocka_unit_test(test_with_the_progress_thread),
          cmocka_unit_test(test_strict_mode_lets_nobody_through),
          cmocka_unit_test(test_found_in_a_later_call),
          cmocka_unit_test(test_a_rank_beyond_the_journal), cmocka_unit_test(test_count_vectors),
          cmocka_unit_test(test_a_sender_that_has_left),
          cmocka_unit_test(test_freeing_and_finalizing),
          cmocka_unit_test(test_a_local_peer_answers))
