/* Faults between real hosts. Runs under bench/on-hosts 2. */
#include "fault.h"
#include "hosts.h"
#include "support/unit.h"

#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int outside_network;

/* Ranks 0 and 1 are on h1, and rank 2 on h2. */
static void start(struct rank *self)
{
    host_start_rank(self, "112");
    CHECK_OK(sum_ranks(self->world, 1));
}

static void from_outside(void (*change)(int, enum link_fault), enum link_fault fault)
{
    int own = open("/proc/self/ns/net", O_RDONLY);
    CHECK(setns(outside_network, CLONE_NEWNET) == 0);
    change(2, fault);
    CHECK(setns(own, CLONE_NEWNET) == 0);
    close(own);
}

/* The link goes while large messages are half-way, and comes back after the call has failed. */
static void cut(struct rank *self)
{
    enum { BYTES = 16 << 20 };
    start(self);
    strata_team *team = dup_with(self->world, SETTINGS("TIMEOUT=2s"));
    unsigned char *data = check_calloc(BYTES, 1);
    strata_request *request;
    strata_call call = STRATA_CALL(STRATA_ALLREDUCE, .in = data, .out = data, .count = BYTES,
                                   .type = STRATA_UINT8, .op = STRATA_SUM);
    CHECK_OK(strata_post(team, &call, &request));
    for (int i = 0; i < 3; i++, rank_barrier(self))
        CHECK_OK(strata_progress(team));
    if (self->rank == 0)
        from_outside(link_break, LINK_CUT);
    rank_barrier(self);
    double since = seconds_now();
    CHECK_STATUS(strata_wait(request), STRATA_ERR_TIMEOUT);
    CHECK(seconds_now() - since < 2 + 0.1 * patience());
    CHECK_ERROR_SAYS(self->rank < 2 ? "rank 2 on h2" : " on h1");
    print_message("rank %d after %.2f s: %s\n", self->rank, seconds_now() - since,
                  strata_last_error());
    memset(data, 0x5a, BYTES);
    rank_barrier(self);

    if (self->rank == 0)
        from_outside(link_mend, LINK_CUT);
    check_doing("a sum on the world, after the link is mended");
    CHECK_OK(sum_ranks(self->world, 1 << 20));
    for (size_t i = 0; i < BYTES; i++)
        CHECK_EQUAL(data[i], 0x5a);
    free(data);
    CHECK_OK(strata_finalize(self->world));
}

TEST(test_a_cut_link)
{
    outside_network = open("/proc/self/ns/net", O_RDONLY);
    RUN_JOB(cut, .ranks = 3, .manual = true);
    close(outside_network);
}

static void lose_a_host(struct rank *self)
{
    start(self);
    rank_barrier(self);
    if (self->rank == 2)
        raise(SIGKILL);
    double since = seconds_now();
    CHECK_STATUS(sum_ranks(self->world, 1), STRATA_ERR_PEER_DIED);
    CHECK(seconds_now() - since < 10 * patience());
    CHECK_ERROR_SAYS("rank 2 on h2 has died");
    print_message("rank %d knew after %.2f s\n", self->rank, seconds_now() - since);
    CHECK_STATUS(strata_finalize(self->world), STRATA_ERR_PEER_DIED);
}

TEST(test_a_lone_rank_of_a_host_dies)
{
    RUN_JOB(lose_a_host, .ranks = 3, .manual = true, .dying = 1 << 2);
}

static void dawdle(struct rank *self)
{
    struct transcript *transcript = self->shared;
    transcribe_to(transcript);
    start(self);
    if (self->rank == 2)
        sleep_for(2);
    CHECK_OK(sum_ranks(self->world, 1));
    CHECK_OK(talk_to_all(self->world));
    CHECK(transcript->lines == 1 && strstr(transcript->text[0], "UDP does not pass"));
    CHECK_OK(strata_finalize(self->world));
}

TEST(test_a_firewall_kills_nobody)
{
    link_break(2, LINK_REFUSES_UDP);
    RUN_JOB(dawdle, .ranks = 3, .manual = true);
    link_mend(2, LINK_REFUSES_UDP);
}

/* It goes up after start-up has found UDP to pass, and refuses new TCP connections too. */
static void meet_a_new_firewall(struct rank *self)
{
    start(self);
    if (self->rank == 0)
        from_outside(link_break, LINK_REFUSES_ALL_NEW);
    rank_barrier(self);
    if (self->rank == 2)
        sleep_for(2.5);
    CHECK_OK(sum_ranks(self->world, 1));
    CHECK_OK(strata_finalize(self->world));
}

TEST(test_a_later_firewall_kills_nobody)
{
    outside_network = open("/proc/self/ns/net", O_RDONLY);
    RUN_JOB(meet_a_new_firewall, .ranks = 3, .manual = true);
    link_mend(2, LINK_REFUSES_ALL_NEW);
    close(outside_network);
}

/* Only TCP is held up, as it is while it backs off after an outage. So the sender says all along
 * that it has gone on, and has freed the team and many more. */
static void outlast_an_outage(struct rank *self)
{
    start(self);
    strata_team *team = dup_with(self->world, NULL);
    int value = self->rank;
    if (self->rank == 0)
        from_outside(link_break, LINK_DROPS_TCP);
    rank_barrier(self);
    if (self->rank == 1) {
        sleep_for(14);
        from_outside(link_mend, LINK_DROPS_TCP);
    }
    CHECK_OK(strata_broadcast(team, &value, 1, STRATA_INT32, 0));
    CHECK_EQUAL(value, 0);
    for (uint64_t tag = 0; tag < 5000; tag++) {
        CHECK_OK(strata_team_free(team));
        CHECK_OK(strata_team_derive(self->world, NULL, 3, tag, NULL, &team));
    }
    CHECK_OK(strata_finalize(self->world));
}

TEST(test_outage)
{
    outside_network = open("/proc/self/ns/net", O_RDONLY);
    RUN_JOB(outlast_an_outage, .ranks = 3, .manual = true, .seconds = 120);
    close(outside_network);
}

TEST_MAIN_ON_HOSTS(2, cmocka_unit_test(test_a_cut_link),
                   cmocka_unit_test(test_a_lone_rank_of_a_host_dies),
                   cmocka_unit_test(test_a_firewall_kills_nobody),
                   cmocka_unit_test(test_a_later_firewall_kills_nobody),
                   cmocka_unit_test(test_outage))
