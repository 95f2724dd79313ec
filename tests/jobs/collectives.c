/* Every collective and every algorithm in turn, where the random test only samples them. */
#include "base/algorithm.h"
#include "support/unit.h"
#include "support/venue.h"

#include <string.h>

#define TINY_BANKS SETTINGS("BANKS=2", "BUFFERS_PER_BANK=1", "BUFFER_SIZE=256")

static struct shape plain_shape(strata_collective collective, size_t count, int turn, int ranks)
{
    return (struct shape){.seed = turn,
                          .collective = collective,
                          .type = STRATA_INT32,
                          .op = STRATA_SUM,
                          .count = count,
                          .root = turn % ranks,
                          .placing = turn % 3 == 2 ? ALL_IN_PLACE : APART};
}

static void call_each_collective(struct rank *self)
{
    static const size_t counts[] = {0, 1, 2, 13, 15, 64, 1000, 4099};
    int turn = 0;
    for (strata_collective collective = 0; collective < TRIAL_COLLECTIVES; collective++)
        for (size_t i = 0; i <= COUNT_OF(counts); i++) {
            size_t count = i < COUNT_OF(counts) ? counts[i] : *(const size_t *)self->context;
            struct shape shape = plain_shape(collective, count, turn++, self->ranks);
            trial_once(&shape, self->world);
        }
}

TEST(test_one_rank) { RUN_JOB(call_each_collective, .ranks = 1, .context = &(size_t){300001}); }
TEST(test_two_ranks) { RUN_JOB(call_each_collective, .ranks = 2, .context = &(size_t){300001}); }
TEST(test_one_node) { RUN_JOB(call_each_collective, .ranks = 5, .context = &(size_t){70001}); }
TEST(test_two_nodes)
{
    RUN_JOB(call_each_collective, .layout = "2x1", .context = &(size_t){300001});
}
TEST(test_even_nodes)
{
    RUN_JOB(call_each_collective, .layout = "2x2", .context = &(size_t){70001});
}
TEST(test_uneven_nodes)
{
    RUN_JOB(call_each_collective, .layout = "3+1+2", .context = &(size_t){70001});
}

TEST(test_deep_node)
{
    RUN_JOB(call_each_collective, .ranks = 7, .settings = SETTINGS("GROUP_LIMIT=2"),
            .context = &(size_t){20001});
}

TEST(test_tiny_banks)
{
    RUN_JOB(call_each_collective, .layout = "2+3", .settings = TINY_BANKS,
            .context = &(size_t){77});
}

/* Output this large bypasses the caches. */
static void outgrow_the_caches(struct rank *self)
{
    for (strata_collective collective = STRATA_BROADCAST; collective <= STRATA_ALLREDUCE;
         collective++) {
        struct shape shape = plain_shape(collective, (4 << 20) + 5, (int)collective, self->ranks);
        trial_once(&shape, self->world);
    }
}

TEST(test_streaming_sizes) { RUN_JOB(outgrow_the_caches, .ranks = 2); }

static void reduce_each_pair(struct rank *self)
{
    for (strata_op op = STRATA_SUM; op < OPS; op++)
        for (strata_type type = 1; type < TYPES; type++)
            for (size_t count = 1; count < 10000 && reference_is_legal(op, type); count *= 67)
                trial_once(&(struct shape){.seed = count,
                                           .collective = STRATA_ALLREDUCE,
                                           .type = type,
                                           .op = op,
                                           .count = count},
                           self->world);
}

TEST(test_each_type_and_op)
{
    RUN_JOB(reduce_each_pair, .ranks = 1);
    RUN_JOB(reduce_each_pair, .layout = "2+1");
}

static void force(strata_team *parent, enum family family, enum algorithm algorithm, int radix)
{
    static int turn;
    struct setting_list settings = {0};
    strata_team_options options = STRATA_TEAM_OPTIONS_INIT;
    strata_team *team;
    setting_add(&settings, "%s_ALGORITHM=%s:%d", family_name(family), algorithm_name(algorithm),
                radix);
    options.settings = settings.items;
    check_doing("making a team with %s", settings.items[0]);
    CHECK_OK(strata_team_dup(parent, &options, &team));
    strata_collective collective = 0;
    while (family_of(collective) != family)
        collective++;
    for (size_t count = 3; count < 10000; count *= 2001) {
        char text[SHAPE_TEXT_BYTES];
        struct shape shape = plain_shape(collective, count, turn++, strata_team_size(team));
        struct trial *trial = trial_open(&shape, team);
        check_doing("%s with %s", shape_text(&shape, text), settings.items[0]);
        strata_status status = trial_run(trial);
        /* Every algorithm serves a small sum of integers. */
        if (status == STRATA_ERR_UNSUPPORTED && count > 3) {
            trial_check_untouched(trial);
        } else {
            CHECK_OK(status);
            CHECK(strcmp(strata_team_algorithm(team), algorithm_name(algorithm)) == 0);
            trial_check(trial);
        }
        trial_close(trial);
    }
    CHECK_OK(strata_team_free(team));
}

static void force_each_algorithm(struct rank *self)
{
    for (enum family family = 0; family < FAMILIES; family++)
        for (enum algorithm algorithm = ALGORITHM_DIRECT; algorithm < ALGORITHMS; algorithm++)
            for (int radix = 2; radix <= 4 && family_offers(family, algorithm); radix++)
                force(self->world, family, algorithm, radix);
}

TEST(test_each_algorithm)
{
    RUN_JOB(force_each_algorithm, .ranks = 3);
    RUN_JOB(force_each_algorithm, .layout = "1+2+1+1+2");
}

static void broadcast_from_each_unknown_root(struct rank *self)
{
    for (int turn = 0; turn < 4 * self->ranks; turn++) {
        struct shape shape = plain_shape(STRATA_BROADCAST, turn % 3 ? 2 : 30000, turn, self->ranks);
        shape.root_unknown = true;
        trial_once(&shape, self->world);
    }
}

TEST(test_unknown_root) { RUN_JOB(broadcast_from_each_unknown_root, .layout = "2+1+2"); }

static void hold_back_each_rank(struct rank *self)
{
    _Atomic int *arrivals = self->shared;
    for (int late = 0; late < self->ranks; late++) {
        if (self->rank == late)
            nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
        arrivals[late]++;
        CHECK_OK(strata_barrier(self->world));
        CHECK_EQUAL(arrivals[late], self->ranks);
    }
}

TEST(test_barrier_waits_for_all)
{
    RUN_JOB(hold_back_each_rank, .ranks = 5, .settings = SETTINGS("GROUP_LIMIT=2"));
    RUN_JOB(hold_back_each_rank, .layout = "3+1+2");
}

TEST_MAIN(cmocka_unit_test(test_one_rank), cmocka_unit_test(test_two_ranks),
          cmocka_unit_test(test_one_node), cmocka_unit_test(test_two_nodes),
          cmocka_unit_test(test_even_nodes), cmocka_unit_test(test_uneven_nodes),
          cmocka_unit_test(test_deep_node), cmocka_unit_test(test_tiny_banks),
          cmocka_unit_test(test_streaming_sizes), cmocka_unit_test(test_each_type_and_op),
          cmocka_unit_test(test_each_algorithm), cmocka_unit_test(test_unknown_root),
          cmocka_unit_test(test_barrier_waits_for_all))
