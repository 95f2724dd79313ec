/* What one team's failure, or a broken connection, does to the other teams between two ranks. */
#include "fault.h"
#include "ml/team/team.h"
#include "ofi/tcp/tcp.h"
#include "support/unit.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum { LARGE = 8 << 20 };

struct sum {
    strata_request *request;
    int32_t *data;
};

static struct sum post_sum(strata_team *team, size_t count)
{
    struct sum sum = {.data = check_calloc(count, sizeof *sum.data)};
    for (size_t i = 0; i < count; i++)
        sum.data[i] = (int32_t)i;
    CHECK_OK(strata_post(team,
                         &STRATA_CALL(STRATA_ALLREDUCE, .in = sum.data, .out = sum.data,
                                      .count = count, .type = STRATA_INT32, .op = STRATA_SUM),
                         &sum.request));
    return sum;
}

/* Rank 1 computes while rank 0 fills their connection for both teams, and while rank 2 dies. */
static void fail_beside_another(struct rank *self)
{
    strata_team *pair;
    CHECK_OK(strata_team_split(self->world, self->rank < 2 ? 0 : -1, 0, NULL, &pair));
    char *blocks = check_calloc(6, LARGE);
    CHECK_OK(strata_alltoall(self->world, blocks, blocks + 3 * LARGE, 1, STRATA_BYTE));
    rank_barrier(self);
    if (self->rank == 2)
        raise(SIGKILL);

    int word = self->rank == 0 ? 42 : 0;
    if (self->rank == 1)
        rank_barrier(self);
    strata_request *broadcast;
    CHECK_OK(strata_post(
        pair, &STRATA_CALL(STRATA_BROADCAST, .out = &word, .count = 1, .type = STRATA_INT32),
        &broadcast));
    struct sum sum = post_sum(pair, LARGE);
    CHECK_STATUS(strata_alltoall(self->world, blocks, blocks + 3 * LARGE, LARGE, STRATA_BYTE),
                 STRATA_ERR_PEER_DIED);
    free(blocks);
    if (self->rank == 0)
        rank_barrier(self);
    CHECK_OK(strata_wait(broadcast));
    CHECK_EQUAL(word, 42);
    CHECK_OK(strata_wait(sum.request));
    for (size_t i = 0; i < LARGE; i++)
        CHECK_EQUAL(sum.data[i], 2 * i);
    free(sum.data);
    CHECK_OK(strata_barrier(pair));
}

TEST(test_another_team_goes_on) { RUN_JOB(fail_beside_another, .layout = "3x1", .dying = 1 << 2); }

TEST(test_off_tcp_another_team_goes_on)
{
    RUN_JOB(fail_beside_another, .layout = "3x1", .dying = 1 << 2,
            .settings = SETTINGS("PROVIDER=sockets"));
}

/* Rank 0's large send to rank 1 cannot end, as rank 1 computes. */
static void leave_a_send_stuck(struct rank *self)
{
    strata_team *team = dup_with(self->world, SETTINGS("TIMEOUT=0.2s"));
    char *data = check_calloc(LARGE, 1);
    CHECK_OK(sum_ranks(self->world, 1));
    rank_barrier(self);
    if (self->rank == 0)
        CHECK_STATUS(strata_broadcast(team, data, LARGE, STRATA_BYTE, 0), STRATA_ERR_TIMEOUT);
    free(data);
    rank_barrier(self);
    CHECK_OK(sum_ranks(self->world, 1));
}

TEST(test_off_tcp_a_stuck_message_fails_only_its_team)
{
    RUN_JOB(leave_a_send_stuck, .layout = "2x1", .settings = SETTINGS("PROVIDER=sockets"));
}

/* What the sender is doing when it is asked about the message. */
enum sender { GONE_ON, FREED_THE_TEAM, STILL_IN_THE_CALL };

/* Rank 1 resets its connection to rank 0, with a message unread in it. */
static void lose_a_message(struct rank *self)
{
    enum sender sender = *(enum sender *)self->context;
    strata_team *team = dup_with(self->world, SETTINGS("ALLREDUCE_ALGORITHM=direct"));
    for (int i = 0; i < 3; i++)
        CHECK_OK(sum_ranks(team, 1));
    rank_barrier(self);

    int word = 0;
    strata_request *request;
    strata_call call =
        STRATA_CALL(sender == STILL_IN_THE_CALL ? STRATA_ALLREDUCE : STRATA_BROADCAST, .in = &word,
                    .out = &word, .count = 1, .type = STRATA_INT32, .op = STRATA_SUM);
    if (self->rank == 0)
        CHECK_OK(strata_post(team, &call, &request));
    rank_barrier(self);
    struct ofi_endpoint *endpoint = team->exec.context->endpoint;
    CHECK(self->rank != 1 || socket_reset(endpoint, peer_find(endpoint, 0)));
    rank_barrier(self);

    if (self->rank == 1 || (self->rank == 0 && sender == STILL_IN_THE_CALL)) {
        CHECK_STATUS(self->rank ? strata_run(team, &call) : strata_wait(request),
                     STRATA_ERR_NETWORK);
        CHECK_ERROR_SAYS("a transfer with world rank 0 on ");
        CHECK_ERROR_SAYS("the message was lost when the connection broke");
    } else if (sender != STILL_IN_THE_CALL) {
        CHECK_OK(self->rank ? strata_run(team, &call) : strata_wait(request));
    }
    if (sender == FREED_THE_TEAM)
        CHECK_OK(strata_team_free(team));
    CHECK_OK(sum_ranks(self->world, 100000));
}

#define RUN_LOSS(state) RUN_JOB(lose_a_message, .layout = "3x1", .context = &(enum sender){state})

TEST(test_lost_by_a_sender_that_has_gone_on) { RUN_LOSS(GONE_ON); }
TEST(test_lost_by_a_sender_that_has_freed_the_team) { RUN_LOSS(FREED_THE_TEAM); }
TEST(test_lost_by_a_sender_that_waits_too) { RUN_LOSS(STILL_IN_THE_CALL); }

/* Rank 1 waits for rank 3, which is in the call but cannot send until rank 2 has come. */
static void be_late(struct rank *self)
{
    if (self->rank == 2)
        sleep_for(3);
    CHECK_OK(sum_ranks(self->world, 1));
}

TEST(test_late_is_not_lost)
{
    RUN_JOB(be_late, .layout = "4x1",
            .settings = SETTINGS("ALLREDUCE_ALGORITHM=recursive_doubling"));
}

TEST_MAIN(cmocka_unit_test(test_another_team_goes_on),
          cmocka_unit_test(test_off_tcp_another_team_goes_on),
          cmocka_unit_test(test_off_tcp_a_stuck_message_fails_only_its_team),
          cmocka_unit_test(test_lost_by_a_sender_that_has_gone_on),
          cmocka_unit_test(test_lost_by_a_sender_that_has_freed_the_team),
          cmocka_unit_test(test_lost_by_a_sender_that_waits_too),
          cmocka_unit_test(test_late_is_not_lost))
