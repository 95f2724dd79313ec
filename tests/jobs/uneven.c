/* What uneven calls send, and what becomes of wrong counts on each way that a block can take. */
#include "ml/team/team.h"
#include "support/job.h"
#include "support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RANKS = 8, MOST_BYTES = 1500000, JUNK = 0xa5 };

static uint64_t messages_of(struct rank *self, const size_t *in_counts, const size_t *out_counts)
{
    char in[MOST_RANKS * 8] = {0}, out[MOST_RANKS * 8];
    uint64_t before = self->world->exec.messages_sent;
    CHECK_OK(
        strata_alltoallv(self->world, in, in_counts, NULL, out, out_counts, NULL, STRATA_BYTE));
    uint64_t sent = self->world->exec.messages_sent - before;
    CHECK_OK(strata_allreduce(self->world, &sent, &sent, 1, STRATA_UINT64, STRATA_SUM));
    return sent;
}

static void count_messages(struct rank *self)
{
    int nodes = strata_team_nodes(self->world), local_size = self->ranks / nodes;
    size_t all[MOST_RANKS], local[MOST_RANKS], to_last[MOST_RANKS] = {0},
                                               from_first[MOST_RANKS] = {0};
    for (int rank = 0; rank < self->ranks; rank++) {
        all[rank] = 8;
        local[rank] = rank / local_size == self->rank / local_size ? 8 : 0;
    }
    to_last[self->ranks - 1] = self->rank == 0;
    from_first[0] = self->rank == self->ranks - 1;
    CHECK_EQUAL(messages_of(self, all, all), nodes * (nodes - 1));
    CHECK_EQUAL(messages_of(self, local, local), 0);
    CHECK_EQUAL(messages_of(self, to_last, from_first), 1);
}

TEST(test_short_blocks_travel_together_and_empty_ones_not_at_all)
{
    RUN_JOB(count_messages, .layout = "4x2");
    RUN_JOB(count_messages, .layout = "2x4");
    RUN_JOB(count_messages, .layout = "3x1");
}

/* ---- Wrong counts: one block, from the last rank to rank 0 ---- */

struct quarrel {
    strata_collective collective;
    size_t sent, expected;
    uint64_t flags;
};

static unsigned char in[MOST_BYTES], out[MOST_BYTES];

static strata_status make_call(const struct rank *self, strata_team *team,
                               const struct quarrel *quarrel)
{
    size_t in_counts[MOST_RANKS] = {0}, out_counts[MOST_RANKS] = {0};
    int last = self->ranks - 1;
    bool scatters = quarrel->collective == STRATA_SCATTERV;
    in_counts[0] = self->rank == last ? quarrel->sent : 0;
    out_counts[last] = self->rank == 0 ? quarrel->expected : 0;
    memset(in, 1, quarrel->sent);
    memset(out, JUNK, sizeof out);
    check_doing("%s: %zu sent, %zu expected", strata_collective_name(quarrel->collective),
                quarrel->sent, quarrel->expected);
    return strata_run(team,
                      &STRATA_CALL(quarrel->collective, .in = in, .out = out, .type = STRATA_BYTE,
                                   .in_counts = in_counts, .out_counts = out_counts,
                                   .count = scatters ? out_counts[last] : in_counts[0],
                                   .root = scatters ? last : 0, .flags = quarrel->flags));
}

static void check_output(size_t written)
{
    for (size_t i = 0; i < sizeof out; i++)
        CHECK_EQUAL(out[i], i < written ? 1 : JUNK);
}

static const strata_collective collectives[] = {STRATA_ALLTOALLV, STRATA_GATHERV, STRATA_SCATTERV};
static const size_t lengths[] = {3, 16316, 20000, 50000,
                                 MOST_BYTES}; /* each crosses nodes another way */

static void expect_other_lengths(struct rank *self)
{
    for (uint64_t i = 0; i < 75; i++) {
        struct quarrel quarrel = {collectives[i % 3], lengths[i / 3 % 5], lengths[i / 15], i % 2};
        bool accepted =
            quarrel.sent == quarrel.expected || (quarrel.flags && quarrel.sent < quarrel.expected);
        char text[100];
        strata_team *team;
        CHECK_OK(strata_team_derive(self->world, NULL, 0, i, NULL, &team));
        CHECK(rank_barrier(self));
        strata_status status = make_call(self, team, &quarrel);
        snprintf(text, sizeof text, "rank %d sends %zu elements to rank 0, which expects %zu",
                 self->ranks - 1, quarrel.sent, quarrel.expected);
        /* Only the receiver can tell. The others hear of it when they next wait for it. */
        CHECK_STATUS(self->rank == 0 || status ? status : strata_barrier(team),
                     accepted ? STRATA_OK : STRATA_ERR_MISMATCH);
        if (accepted && self->rank == 0)
            CHECK_OK(strata_barrier(team));
        if (!accepted)
            CHECK_ERROR_SAYS(text);
        check_output(accepted && self->rank == 0 ? quarrel.sent : 0);
    }
}

static void on_each_way(rank_fn *function, void *context)
{
    static const char *const layouts[] = {"1x2", "2x1", "2x2"};
    for (size_t i = 0; i < COUNT_OF(layouts); i++)
        RUN_JOB(function, .layout = layouts[i], .context = context);
}

TEST(test_other_lengths_are_named_or_accepted) { on_each_way(expect_other_lengths, NULL); }

static void expect_what_is_not_sent(struct rank *self)
{
    strata_team *team;
    CHECK_OK(strata_team_dup(self->world, NULL, &team));
    strata_status status = make_call(self, team, self->context);
    CHECK_STATUS(self->rank == 0 || status ? status : strata_barrier(team), STRATA_ERR_MISMATCH);
    CHECK(strstr(strata_last_error(), "sends 0 elements to rank 0, which expects 5") ||
          strstr(strata_last_error(), "sends nothing of what is expected"));
}

static void send_far_more(struct rank *self)
{
    strata_team *team;
    CHECK_OK(strata_team_dup(self->world, NULL, &team));
    strata_status status = make_call(self, team, &(struct quarrel){STRATA_ALLTOALLV, 3000, 5, 0});
    CHECK_STATUS(self->rank == 0 || status ? status : strata_barrier(team), STRATA_ERR_MISMATCH);
    CHECK_ERROR_SAYS(self->context);
    check_output(0);
}

TEST(test_a_block_that_overflows_its_receive)
{
    RUN_JOB(send_far_more, .layout = "2x1",
            .context = (char *)"rank 1 sends 3000 elements to rank 0, which expects 5");
    RUN_JOB(send_far_more, .layout = "2x2",
            .context = (char *)"sends more than is expected on the node of rank 0");
}

TEST(test_a_block_that_never_comes)
{
    on_each_way(expect_what_is_not_sent, &(struct quarrel){STRATA_ALLTOALLV, 0, 5, 0});
    RUN_JOB(expect_what_is_not_sent, .layout = "2x2",
            .context = &(struct quarrel){STRATA_GATHERV, 0, 5, 0});
}

static void send_what_is_not_expected(struct rank *self)
{
    CHECK_OK(make_call(self, self->world, &(struct quarrel){STRATA_ALLTOALLV, 5, 0, 0}));
    check_output(0);
    CHECK_STATUS(strata_finalize(self->world), STRATA_ERR_MISMATCH);
    CHECK_ERROR_SAYS("5 bytes were sent to ranks that expected none");
    self->world = NULL;
}

TEST(test_a_block_that_nobody_expects) { on_each_way(send_what_is_not_expected, NULL); }

static void be_strict(struct rank *self)
{
    CHECK_STATUS(make_call(self, self->world,
                           &(struct quarrel){STRATA_GATHERV, 3, 5, STRATA_ACCEPT_SHORTER}),
                 STRATA_ERR_MISMATCH);
    CHECK_ERROR_SAYS("sends 3 elements to rank 0, which expects 5");
    strata_finalize(self->world);
    self->world = NULL;
}

TEST(test_strict_mode_accepts_nothing_shorter)
{
    RUN_JOB(be_strict, .layout = "2+1", .settings = SETTINGS("STRICT=1"));
}

TEST_MAIN(cmocka_unit_test(test_short_blocks_travel_together_and_empty_ones_not_at_all),
          cmocka_unit_test(test_other_lengths_are_named_or_accepted),
          cmocka_unit_test(test_a_block_that_overflows_its_receive),
          cmocka_unit_test(test_a_block_that_never_comes),
          cmocka_unit_test(test_a_block_that_nobody_expects),
          cmocka_unit_test(test_strict_mode_accepts_nothing_shorter))
