/* What a rank spends on a team must grow no faster than the team. Each test compares a size with
 * ten times that size, and prints its figures. */
#include "bench/footprint.h"
#include "scenario.h"
#include "support/job.h"

#include <stdio.h>

struct cost {
    double seconds;
    long heap_bytes, shared_bytes, sockets;
};

/* Time spent waiting for a core does not count, so that a busy machine changes little. */
static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static void plan_small_allreduce(struct topology *topology, struct plan *plan)
{
    struct shape shape = shape_of(FAMILY_ALLREDUCE, 8, 8, 0);
    struct selection selection;
    struct fragment fragment = {0};
    assert_int_equal(selection_make(topology, &shape, &selection), STRATA_OK);
    assert_true(selection_next(&selection, &fragment));
    assert_int_equal(selection_plan(&selection, &fragment, 0, plan), STRATA_OK);
}

/* The part of set-up that needs no peers: the tree, and a leader's first plan. The best of three.
 */
static struct cost cost_of_planning(int nodes, enum order order)
{
    struct cluster cluster = {.order = order};
    struct cost cost = {0};
    snprintf(cluster.layout, sizeof cluster.layout, "%dx2x64", nodes);
    cluster_open(&cluster);
    for (int turn = 0; turn < 3; turn++) {
        struct plan plan;
        topology_close(&cluster.topology);
        long heap = footprint_now().heap_bytes;
        double start = cpu_seconds();
        assert_int_equal(topology_open(&cluster.topology), STRATA_OK);
        plan_small_allreduce(&cluster.topology, &plan);
        double seconds = cpu_seconds() - start;
        cost.seconds = turn && cost.seconds < seconds ? cost.seconds : seconds;
        cost.heap_bytes = footprint_now().heap_bytes - heap;
        plan_free(&plan);
    }
    print_message("%s%s: %.2f ms and %ld KiB for the tree and the first plan\n", cluster.layout,
                  order == ORDER_BLOCK ? "" : " shuffled", cost.seconds * 1e3,
                  cost.heap_bytes >> 10);
    cluster_close(&cluster);
    return cost;
}

/* Sorting and cache misses cost a little more than ten times. Anything quadratic costs a hundred.
 */
TEST(trees_and_plans_grow_with_the_team)
{
    for (enum order order = ORDER_BLOCK; order <= ORDER_SHUFFLED; order += ORDER_SHUFFLED) {
        struct cost small = cost_of_planning(80, order);
        struct cost large = cost_of_planning(800, order);
        assert_in_range(large.heap_bytes, 1, small.heap_bytes * 101 / 10);
        assert_true(large.seconds < 50 * small.seconds);
    }
}

static void spend_on_a_team(struct rank *self)
{
    strata_team *team;
    double sum = 1;
    struct footprint before = footprint_now();
    CHECK_OK(strata_team_dup(self->world, NULL, &team));
    CHECK_OK(strata_allreduce(team, &sum, &sum, 1, STRATA_FLOAT64, STRATA_SUM));
    struct footprint after = footprint_now();
    ((struct cost *)self->shared)[self->rank] =
        (struct cost){.heap_bytes = after.heap_bytes - before.heap_bytes,
                      .shared_bytes = after.shared_bytes - before.shared_bytes,
                      .sockets = after.sockets};
    CHECK_EQUAL(sum, self->ranks);
    CHECK_OK(strata_team_free(team));
}

enum { FEW_NODES = 3, MANY_NODES = 10 * FEW_NODES };

/* By rank, in a real job with a leader and a follower on each node. */
static void cost_of_a_team(int nodes, struct cost costs[2 * MANY_NODES])
{
    char layout[TEXT_NUMBER_BYTES];
    snprintf(layout, sizeof layout, "%dx2", nodes);
    RUN_JOB(spend_on_a_team, .layout = layout, .shared = costs,
            .shared_bytes = 2 * (size_t)nodes * sizeof *costs, .seconds = 240);
    for (int rank = 0; rank < 2; rank++)
        print_message("%s, rank %d: %ld bytes of heap and %ld shared for a team; %ld sockets\n",
                      layout, rank, costs[rank].heap_bytes, costs[rank].shared_bytes,
                      costs[rank].sockets);
}

TEST(real_teams_and_connections_grow_more_slowly)
{
    struct cost small[2 * MANY_NODES] = {0};
    struct cost large[2 * MANY_NODES] = {0};
    cost_of_a_team(FEW_NODES, small);
    cost_of_a_team(MANY_NODES, large);
    for (int rank = 1; rank < 2 * MANY_NODES; rank += 2) {
        assert_in_range(large[rank].heap_bytes, 1, 10 * small[1].heap_bytes);
        /* A follower talks to no other node, and a leader to a few. */
        assert_in_range(large[rank].sockets, 0, small[1].sockets);
        assert_in_range(large[rank - 1].sockets, 1, small[0].sockets + MANY_NODES / 2);
    }
}

TEST_MAIN(cmocka_unit_test(real_teams_and_connections_grow_more_slowly),
          cmocka_unit_test(trees_and_plans_grow_with_the_team))
