/* A dead rank is an error that names it, and a rank that merely ends or dawdles is not. */
#include "fault.h"
#include "support/unit.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

struct death {
    int victim;
    size_t bytes;
    bool forks;
    _Atomic double time, noticed[8];
};

static struct death *last_death;

static void die(int signal_number)
{
    (void)signal_number;
    last_death->time = seconds_now();
    raise(SIGKILL);
}

static void check_blames(int victim)
{
    char text[32];
    snprintf(text, sizeof text, "rank %d on ", victim);
    CHECK_ERROR_SAYS(text);
    CHECK_ERROR_SAYS("has died");
}

/* The child holds all that its parent had open, until the survivors have noticed. */
static void leave_an_orphan(struct death *death)
{
    if (fork() != 0)
        return;
    for (int naps = 0; naps < 6000 && death->noticed[0] == 0; naps++)
        sleep_for(0.01);
    _exit(0);
}

/* The victim dies at any point of a run of calls. */
static void die_midway(struct rank *self)
{
    struct death *death = last_death = self->shared;
    strata_team *other = self->rank == death->victim ? NULL : team_without(self, death->victim);
    unsigned char *data = check_calloc(death->bytes, 2);
    CHECK_OK(strata_barrier(self->world));
    if (!other) {
        if (death->forks)
            leave_an_orphan(death);
        signal(SIGALRM, die);
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = 30000}, NULL);
    }
    strata_status status;
    do
        status = strata_allreduce(self->world, data, data + death->bytes, death->bytes,
                                  STRATA_UINT8, STRATA_SUM);
    while (status == STRATA_OK);
    death->noticed[self->rank] = seconds_now();
    CHECK_STATUS(status, STRATA_ERR_PEER_DIED);
    check_blames(death->victim);
    memset(data, 0x5a, 2 * death->bytes);
    rank_barrier(self);

    CHECK_STATUS(strata_barrier(self->world), STRATA_ERR_PEER_DIED);
    check_blames(death->victim);
    CHECK_EQUAL(strata_team_dead_rank(self->world), death->victim);
    CHECK_OK(sum_ranks(other, 100000));
    CHECK_OK(sum_ranks(team_without(self, death->victim), 100000));
    for (size_t i = 0; i < 2 * death->bytes; i++)
        CHECK_EQUAL(data[i], 0x5a);
    free(data);
    rank_barrier(self);
}

static void run_death(const char *layout, struct death death, double bound)
{
    RUN_JOB(die_midway, .ranks = layout ? 0 : 4, .layout = layout, .dying = 1U << death.victim,
            .shared = &death, .shared_bytes = sizeof death);
    double slowest = 0;
    for (size_t rank = 0; rank < COUNT_OF(death.noticed); rank++)
        if (death.noticed[rank] - death.time > slowest)
            slowest = death.noticed[rank] - death.time;
    print_message("layout %s, rank %d, %zu bytes: all knew after %.2f s\n", layout ? layout : "1x4",
                  death.victim, death.bytes, slowest);
    assert_true(slowest < bound * patience());
}

TEST(test_on_a_node)
{
    for (int victim = 0; victim < 4; victim++)
        run_death(NULL, (struct death){.victim = victim, .bytes = victim % 2 ? 8 : 1 << 20}, 2);
}

TEST(test_leaders_and_others)
{
    for (int victim = 0; victim < 4; victim++)
        run_death("2x2", (struct death){.victim = victim, .bytes = victim < 2 ? 8 : 4 << 20}, 10);
}

TEST(test_a_whole_node)
{
    run_death("2+1+2", (struct death){.victim = 2, .bytes = 8}, 10);
    run_death("4x1", (struct death){.victim = 0, .bytes = 4 << 20}, 10);
}

TEST(test_an_orphan_hides_nothing)
{
    run_death("2+1", (struct death){.victim = 2, .bytes = 8, .forks = true}, 10);
}

/* Rank 0 waits for rank 1 first, which comes only once rank 0 has failed. */
static void behind_a_straggler(struct rank *self)
{
    if (self->rank == 2)
        raise(SIGKILL);
    if (self->rank == 1)
        rank_barrier(self);
    CHECK_STATUS(sum_ranks(self->world, 1), STRATA_ERR_PEER_DIED);
    check_blames(2);
    if (self->rank == 0)
        rank_barrier(self);
}

TEST(test_behind_a_straggler) { RUN_JOB(behind_a_straggler, .ranks = 3, .dying = 1 << 2); }

static void die_before_creation(struct rank *self)
{
    int everyone[] = {0, 1, 2, 3};
    strata_team *team;
    if (self->rank == 2)
        raise(SIGKILL);
    CHECK_STATUS(strata_team_create(self->world, everyone, 4, 0, NULL, &team),
                 STRATA_ERR_PEER_DIED);
    check_blames(2);
    CHECK(!team);
    CHECK_OK(sum_ranks(team_without(self, 2), 1));
}

/* Rank 3 hears the result through rank 2. So ranks 0 and 1 may get a team that rank 3 cannot. */
static void die_in_creation(struct rank *self)
{
    strata_team *team;
    last_death = self->shared;
    rank_barrier(self);
    if (self->rank == 2) {
        signal(SIGALRM, die);
        setitimer(ITIMER_REAL, &(struct itimerval){.it_value.tv_usec = *(int *)self->context},
                  NULL);
    }
    strata_status status;
    while ((status = strata_team_dup(self->world, NULL, &team)) == STRATA_OK)
        CHECK_OK(strata_team_free(team));
    CHECK_STATUS(status, STRATA_ERR_PEER_DIED);
    check_blames(2);
    rank_barrier(self);
}

TEST(test_at_any_point_of_a_dup)
{
    const char *rounds = getenv("FAULTS_ROUNDS");
    for (int i = 0; i < (rounds ? strtol(rounds, NULL, 10) : 1); i++) {
        int microseconds = 20000 + 137 * i;
        RUN_JOB(die_in_creation, .layout = "4x1", .dying = 1 << 2, .context = &microseconds);
        RUN_JOB(die_in_creation, .layout = "2x2", .dying = 1 << 2, .context = &microseconds);
    }
}

TEST(test_while_a_team_is_made)
{
    RUN_JOB(die_before_creation, .ranks = 4, .dying = 1 << 2);
    RUN_JOB(die_before_creation, .layout = "2+1+1", .dying = 1 << 2);
}

/* The last rank gives its part and ends, long before rank 1 gives its own. */
static void end_early(struct rank *self)
{
    int value = self->rank + 1, sum = 0;
    if (self->rank == 1)
        sleep_for(1.5);
    CHECK_OK(strata_reduce(self->world, &value, &sum, 1, STRATA_INT32, STRATA_SUM, 0));
    CHECK(self->rank != 0 || sum == 6);
    exit(0);
}

TEST(test_ending_after_the_last_call_is_no_death)
{
    RUN_JOB(end_early, .ranks = 3);
    RUN_JOB(end_early, .layout = "2+1");
}

static void *come_late(void *world)
{
    sleep_for(0.2);
    CHECK_OK(sum_ranks(world, 1));
    _exit(0);
}

static void end_first_thread(struct rank *self)
{
    pthread_t thread;
    if (self->rank == 0) {
        CHECK_OK(sum_ranks(self->world, 1));
        _exit(0);
    }
    CHECK(pthread_create(&thread, NULL, come_late, self->world) == 0);
    pthread_exit(NULL);
}

TEST(test_a_rank_outlives_its_first_thread) { RUN_JOB(end_first_thread, .ranks = 2); }

TEST_MAIN(cmocka_unit_test(test_on_a_node), cmocka_unit_test(test_leaders_and_others),
          cmocka_unit_test(test_a_whole_node), cmocka_unit_test(test_an_orphan_hides_nothing),
          cmocka_unit_test(test_behind_a_straggler), cmocka_unit_test(test_while_a_team_is_made),
          cmocka_unit_test(test_at_any_point_of_a_dup),
          cmocka_unit_test(test_ending_after_the_last_call_is_no_death),
          cmocka_unit_test(test_a_rank_outlives_its_first_thread))
