/* Jobs on hosts that have only IPv6. It runs under bench/on-hosts 3. */
#include "fault.h"
#include "hosts.h"
#include "support/trial.h"
#include "support/unit.h"

#include <stdio.h>
#include <string.h>

static const char map[] = "11223";

#define RUN_ON_HOSTS(function, ...) RUN_JOB(function, .ranks = 5, .manual = true, __VA_ARGS__)

static void drop_addresses(void)
{
    for (int host = 1; host <= 3; host++)
        CHECK(host_run(host, "ip -4 address flush lo && ip address flush eth0 scope global"));
}

static int leave_only_ipv6(void **state)
{
    (void)state;
    drop_addresses();
    for (int host = 1; host <= 3; host++)
        CHECK(host_run(host, "ip address add fd77::$1/64 dev eth0 nodad"));
    return 0;
}

static void try_each_collective(struct rank *self)
{
    host_start_rank(self, map);
    CHECK_EQUAL(strata_team_nodes(self->world), 3);
    for (strata_collective collective = 0; collective < TRIAL_COLLECTIVES; collective++) {
        struct shape shape = shape_draw_of(collective, collective, self->ranks, 1 << 18);
        trial_once(&shape, self->world);
    }
    CHECK_OK(sum_ranks(self->world, 1 << 20));
    CHECK_OK(strata_finalize(self->world));
}

TEST(test_collectives)
{
    RUN_ON_HOSTS(try_each_collective, .settings = NULL);
    RUN_ON_HOSTS(try_each_collective, .settings = SETTINGS("INTERFACE=fd77::/64"));
}

static void die(struct rank *self)
{
    host_start_rank(self, map);
    lose_rank(self, *(int *)self->context, 10);
}

/* Rank 2 has a local peer to tell of its death. For rank 4 there is only its host's refusal. */
TEST(test_deaths)
{
    for (int victim = 2; victim <= 4; victim += 2)
        RUN_ON_HOSTS(die, .context = &victim, .dying = 1U << victim);
}

static void straggle(struct rank *self)
{
    struct transcript *transcript = self->shared;
    char setting[32];
    snprintf(setting, sizeof setting, "WARN_AFTER=%gs", 0.1 * patience());
    host_start_rank(self, map);
    strata_team *team = dup_with(self->world, SETTINGS(setting));
    transcribe_to(transcript);
    rank_barrier(self);
    while (self->rank >= 3 && transcript->lines == 0)
        sleep_for(0.005);
    CHECK_OK(strata_barrier(team));
    rank_barrier(self);
    if (!strstr(transcript->text[0], "; not arrived: rank 3 on h2; busy or cut off: rank 4 on h3"))
        CHECK_FAIL("the report is \"%s\"", transcript->text[0]);
    CHECK_OK(strata_finalize(self->world));
}

TEST(test_stragglers) { RUN_ON_HOSTS(straggle, .settings = NULL); }

static void disagree(struct rank *self)
{
    host_start_rank(self, map);
    CHECK_STATUS(sum_ranks(self->world, self->rank == 4 ? 40000 : 3), STRATA_ERR_MISMATCH);
    CHECK_ERROR_SAYS("rank 4 called allreduce(40000 x int32, sum)");
    CHECK_STATUS(strata_finalize(self->world), STRATA_ERR_MISMATCH);
}

TEST(test_a_mismatch) { RUN_ON_HOSTS(disagree, .settings = NULL); }

static void find_no_way(struct rank *self)
{
    host_enter(map[self->rank] - '0');
    CHECK_STATUS(start_rank(self), STRATA_ERR_NETWORK);
    CHECK_ERROR_SAYS("no interface leads to the other ranks");
}

TEST(test_link_local_addresses_are_not_enough)
{
    drop_addresses();
    RUN_ON_HOSTS(find_no_way, .settings = NULL);
}

TEST_MAIN_ON_HOSTS(3, cmocka_unit_test_setup(test_collectives, leave_only_ipv6),
                   cmocka_unit_test_setup(test_deaths, leave_only_ipv6),
                   cmocka_unit_test_setup(test_stragglers, leave_only_ipv6),
                   cmocka_unit_test_setup(test_a_mismatch, leave_only_ipv6),
                   cmocka_unit_test(test_link_local_addresses_are_not_enough))
