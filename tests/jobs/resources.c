/* What teams hold, and that they give it back. */
#include "bench/footprint.h"
#include "support/job.h"
#include "support/trial.h"
#include "support/unit.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { KIB = 1024, MIB = 1024 * KIB };

static void use(strata_team *team, strata_collective collective, size_t count)
{
    trial_once(&(struct shape){1, collective, STRATA_INT32, STRATA_SUM, .count = count}, team);
}

static void check_at_most(const char *what, long got, long most)
{
    if (got > most)
        CHECK_FAIL("%s: %ld, more than %ld", what, got, most);
}

static void stay_on_the_node(struct rank *self)
{
    struct footprint before = footprint_now();
    CHECK_OK(strata_init_hosted(&self->host, &self->options, &self->world));
    use(self->world, STRATA_ALLREDUCE, 100000);
    struct footprint during = footprint_now();
    CHECK(!during.has_libfabric);
    CHECK_EQUAL(during.sockets, before.sockets);
    CHECK_OK(strata_finalize(self->world));
    struct footprint after = footprint_now();
    CHECK_EQUAL(after.descriptors, before.descriptors);
    CHECK_EQUAL(after.shared_bytes, before.shared_bytes);
}

/* This comes first, since later jobs inherit libfabric from the test's own process. */
TEST(test_one_node_needs_no_network) { RUN_JOB(stay_on_the_node, .ranks = 3, .manual = true); }

/* Each rank maps what its whole machine shares. */
static void measure_shared_memory(struct rank *self)
{
    long neighbours = self->ranks;
    struct footprint before = footprint_now();
    CHECK(rank_barrier(self));
    strata_team *team;
    CHECK_OK(strata_team_dup(self->world, NULL, &team));
    for (int round = 0; round < 10; round++)
        for (strata_collective collective = 0; collective < TRIAL_COLLECTIVES; collective++)
            use(team, collective, 2);
    long small = footprint_now().backed_bytes - before.backed_bytes;
    CHECK(small > 0);
    check_at_most("shared bytes a rank after small calls", small / neighbours, (32L + 256) * KIB);
    CHECK(rank_barrier(self));
    for (strata_collective collective = 0; collective < TRIAL_COLLECTIVES; collective++)
        use(team, collective, MIB / self->ranks);
    /* The pool follows the CPU's caches, up to 2 MiB. Late readers may hold a few buffers more. */
    check_at_most("shared bytes a rank after large calls",
                  (footprint_now().backed_bytes - before.backed_bytes) / neighbours, 6L * MIB);
}

TEST(test_shared_memory_of_a_team)
{
    RUN_JOB(measure_shared_memory, .ranks = 2);
    RUN_JOB(measure_shared_memory, .layout = "2x3");
}

static bool has_congestion_control(int socket, const char *name)
{
    char control[16] = "";
    return getsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, control,
                      &(socklen_t){sizeof control - 1}) == 0 &&
           strcmp(control, name) == 0;
}

/* Such a socket would hold a 64 KiB message back for a millisecond after a pause. */
static void check_pacing(struct rank *self)
{
    int replaced = 0;
    use(self->world, STRATA_ALLREDUCE, 1);
    for (int socket = 0; socket < 1024; socket++) {
        int rate = -1;
        if (!has_congestion_control(socket, "reno"))
            continue;
        CHECK(getsockopt(socket, SOL_SOCKET, SO_MAX_PACING_RATE, &rate,
                         &(socklen_t){sizeof rate}) == 0);
        CHECK_EQUAL(rate, 0);
        replaced++;
    }
    CHECK(replaced > 0);
    CHECK(rank_barrier(self));
}

TEST(test_a_socket_that_leaves_bbr_is_not_paced)
{
    int fresh = socket(AF_INET, SOCK_STREAM, 0);
    bool has_bbr = has_congestion_control(fresh, "bbr");
    close(fresh);
    if (!has_bbr || access("/proc/sys/net/ipv4/tcp_tso_rtt_log", F_OK) != 0)
        skip();
    RUN_JOB(check_pacing, .layout = "1+1");
}

static void keep_thousands(struct rank *self)
{
    enum { TEAMS = 2000 };
    static strata_team *teams[TEAMS];
    for (int i = 0; i < 100; i++)
        use(self->world, STRATA_ALLTOALL, 10000);
    struct footprint before = footprint_now();
    /* The second wave must fit where the first was. */
    for (uint64_t wave = 0; wave < 2; wave++) {
        CHECK(rank_barrier(self));
        for (int i = 0; i < TEAMS; i++) {
            if (wave)
                CHECK_OK(strata_team_dup(self->world, NULL, &teams[i]));
            else
                CHECK_OK(strata_team_derive(self->world, NULL, 0, (uint64_t)i, NULL, &teams[i]));
            use(teams[i], STRATA_ALLREDUCE, 1);
            use(teams[i], STRATA_ALLREDUCE, 512);
        }
        struct footprint held = footprint_now();
        long shared = (held.backed_bytes - before.backed_bytes) / self->ranks;
        check_at_most("new descriptors", held.descriptors - before.descriptors, 16);
        check_at_most("new mappings", held.mappings - before.mappings, 32);
        check_at_most("bytes a team", (held.heap_bytes - before.heap_bytes + shared) / TEAMS,
                      32L * KIB);
        for (int i = 0; i < TEAMS; i++)
            CHECK_OK(strata_team_free(teams[self->rank % 2 ? i : TEAMS - 1 - i]));
    }
}

TEST(test_2000_live_teams)
{
    RUN_JOB(keep_thousands, .ranks = 2, .seconds = 240);
    RUN_JOB(keep_thousands, .layout = "2+1", .seconds = 240);
}

static void come_and_go(struct rank *self)
{
    enum { ROUNDS = 10000, WARM_UP = 4000 };
    struct footprint before = {0};
    for (int round = 0; round < ROUNDS; round++) {
        strata_team *team;
        if (round == WARM_UP)
            before = footprint_now();
        if (round % 3 == 2)
            CHECK_OK(strata_team_derive(self->world, NULL, 0, round, NULL, &team));
        else if (round % 3)
            CHECK_OK(strata_team_dup(self->world, NULL, &team));
        else
            CHECK_OK(
                strata_team_create(self->world, (const int[]){1, 2, 0}, 3, round, NULL, &team));
        use(team, round / 2 % TRIAL_COLLECTIVES, round % 101 ? 1 : 20000);
        CHECK_OK(strata_team_free(team));
    }
    struct footprint after = footprint_now();
    check_at_most("new descriptors", after.descriptors - before.descriptors, 0);
    /* The pools may still be filling their circles. */
    check_at_most("new shared bytes", (after.backed_bytes - before.backed_bytes) / self->ranks,
                  4L * MIB);
    check_at_most("new mappings", after.mappings - before.mappings, 100);
    check_at_most("new heap bytes", after.heap_bytes - before.heap_bytes, 128L * KIB);
}

TEST(test_10000_short_lived_teams) { RUN_JOB(come_and_go, .layout = "2+1", .seconds = 240); }

TEST_MAIN(cmocka_unit_test(test_one_node_needs_no_network),
          cmocka_unit_test(test_shared_memory_of_a_team),
          cmocka_unit_test(test_a_socket_that_leaves_bbr_is_not_paced),
          cmocka_unit_test(test_2000_live_teams), cmocka_unit_test(test_10000_short_lived_teams))
