/* Start-up through a key-value store, on real hosts. It runs under bench/on-hosts 3. */
#include "fault.h"
#include "hosts.h"
#include "ml/setup/bootstrap.h"
#include "support/unit.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_RANKS = 13, FEW_FETCHES = 3 };

static struct envelope store[MOST_RANKS];
static strata_host plain_host;
static int rounds, fetches;
static void (*after_round)(const struct rank *self);

static int publish(const void *mine, size_t bytes, void *context)
{
    rounds++;
    int error = plain_host.allgather(mine, store, bytes, plain_host.context);
    if (after_round)
        after_round(context);
    return error;
}

static int fetch(int rank, void *theirs, size_t bytes, void *context)
{
    (void)context;
    fetches++;
    memcpy(theirs, (char *)store + (size_t)rank * bytes, bytes);
    return 0;
}

static strata_status start_by_store(struct rank *self)
{
    plain_host = self->host;
    self->host = (strata_host){.size = sizeof self->host,
                               .rank = self->rank,
                               .ranks = self->ranks,
                               .context = self,
                               .publish = publish,
                               .fetch = fetch};
    host_enter(((const char *)self->context)[self->rank] - '0');
    return start_rank(self);
}

#define RUN_ON(map, function, ...)                                                                 \
    RUN_JOB(function, .ranks = (int)strlen(map), .context = (void *)(map), .manual = true,         \
            __VA_ARGS__)

static void start_and_sum(struct rank *self)
{
    CHECK_OK(start_by_store(self));
    CHECK_EQUAL(strata_team_nodes(self->world), 3);
    CHECK_OK(sum_ranks(self->world, 1 << 16));
    CHECK_OK(talk_to_all(self->world));
    CHECK_OK(strata_finalize(self->world));
}

static void fetch_little(struct rank *self)
{
    start_and_sum(self);
    CHECK_EQUAL(fetches, FEW_FETCHES);
}

TEST(test_fetches_do_not_grow)
{
    static const char *const maps[] = {"123", "1111222233333", "1231231231231", "3111111111112"};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        RUN_ON(maps[i], fetch_little, .settings = NULL);
    RUN_ON("11223", fetch_little, .settings = SETTINGS("INTERFACE=eth0"));
    RUN_ON("11223", fetch_little, .synthetic = "package:2 core:2 pu:1");
}

/* The ports that the tree has used must be free again for what follows. */
TEST(test_a_range_with_no_port_to_spare)
{
    for (int job = 0; job < 2; job++)
        RUN_ON("111122223333", fetch_little, .settings = SETTINGS("PORTS=20000-20011"));
}

static void open_the_firewall(const struct rank *self)
{
    if (rounds == 3 && self->rank == 0)
        CHECK(system("nft delete table ip t") == 0); // NOLINT(cert-env33-c)
}

static void fetch_all(struct rank *self)
{
    after_round = open_the_firewall;
    start_and_sum(self);
    CHECK(fetches > FEW_FETCHES);
}

/* As on a cluster whose fabric is open, but not its Ethernet. */
TEST(test_the_store_serves_where_tcp_is_blocked)
{
    link_break(1, LINK_DROPS_TCP);
    RUN_ON("11223", fetch_all, .settings = NULL);
}

static void fail_with_the_last_rank(struct rank *self)
{
    const char *settings[] = {*(const char **)self->shared, NULL};
    if (self->rank == self->ranks - 1)
        self->options.settings = settings;
    CHECK_STATUS(start_by_store(self), STRATA_ERR_SETTING);
    CHECK_ERROR_SAYS("rank 4");
}

TEST(test_all_hear_of_one_ranks_bad_setting)
{
    static const char *settings[] = {"BANKS=3", "BANKS=many"};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        RUN_ON("11223", fail_with_the_last_rank, .shared = &settings[i],
               .shared_bytes = sizeof *settings);
}

static void die_with_the_tree_up(const struct rank *self)
{
    if (rounds == 3 && self->rank == 2)
        raise(SIGKILL);
}

static void lose_a_parent(struct rank *self)
{
    after_round = die_with_the_tree_up;
    CHECK(start_by_store(self) != STRATA_OK);
}

TEST(test_a_death_ends_start_up)
{
    RUN_ON("11223", lose_a_parent, .dying = 1 << 2, .settings = SETTINGS("CONNECT_TIMEOUT=1s"));
}

TEST_MAIN_ON_HOSTS(3, cmocka_unit_test(test_fetches_do_not_grow),
                   cmocka_unit_test(test_a_range_with_no_port_to_spare),
                   cmocka_unit_test(test_the_store_serves_where_tcp_is_blocked),
                   cmocka_unit_test(test_all_hear_of_one_ranks_bad_setting),
                   cmocka_unit_test(test_a_death_ends_start_up))
