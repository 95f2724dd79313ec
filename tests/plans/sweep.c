/* Every algorithm at every size of team from 1 to 64. Usage: sweep [EVERYTHING_UP_TO]
 *
 * Teams up to that size get every root and every radix. Larger ones get one of each, in turn. */
#include "scenario.h"

#include <stdlib.h>

enum { MOST_RANKS = 64 };

static int everything_up_to = 12;

/* Turns the options over, so that each meets each algorithm at many sizes. */
static void prove_variant(struct cluster *cluster, enum family family,
                          struct algorithm_choice forced, int root)
{
    static uint64_t turn;
    struct dice dice = dice_for(turn++, 0);
    bool one_vector = family_traits[family].in_blocks == family_traits[family].out_blocks &&
                      family != FAMILY_ALLTOALL;
    struct scenario scenario = {.family = family,
                                .forced = forced,
                                .count = one_vector && dice_one_in(&dice, 2) ? 1001 : 1,
                                .root = root,
                                .exclusive = dice_one_in(&dice, 2),
                                .averages = dice_one_in(&dice, 4),
                                .ordered = dice_one_in(&dice, 4),
                                .in_place = dice_one_in(&dice, 2),
                                .uneven = dice_one_in(&dice, 4),
                                .typed = dice_one_in(&dice, 3),
                                .seed = turn};
    scenario_make_legal(&scenario);
    scenario_prove(cluster, &scenario, NULL);
}

static void sweep_algorithm(struct cluster *cluster, enum family family, enum algorithm algorithm)
{
    int ranks = cluster->topology.ranks;
    int nodes = cluster->topology.tree.nodes;
    bool everything = ranks <= everything_up_to;
    bool has_radix = algorithm_has_radix(algorithm);
    int roots = everything && family_has_root(family) ? ranks : 1;
    int radices = everything && has_radix ? min_int(nodes, RADIX_MAX - 1) : 1;
    for (int turn = 0; turn < max_int(roots, radices); turn++) {
        int radix = 2 + (everything ? turn % radices : ranks % 7);
        prove_variant(cluster, family, (struct algorithm_choice){algorithm, has_radix ? radix : 0},
                      (turn + ranks * 2 / 3) % ranks);
    }
}

static void sweep(struct cluster *cluster)
{
    cluster_open(cluster);
    for (enum family family = 0; family < FAMILIES; family++) {
        enum algorithm algorithms[ALGORITHMS];
        for (int i = algorithms_of(family, algorithms); i-- > 0;)
            sweep_algorithm(cluster, family, algorithms[i]);
    }
    cluster_close(cluster);
}

TEST(one_rank_on_each_node)
{
    for (int ranks = 1; ranks <= MOST_RANKS; ranks++) {
        struct cluster cluster = {0};
        snprintf(cluster.layout, sizeof cluster.layout, "%dx1", ranks);
        sweep(&cluster);
    }
}

TEST(all_ranks_on_one_node)
{
    for (int ranks = 1; ranks <= MOST_RANKS; ranks++) {
        struct cluster cluster = {0};
        int sockets = ranks % 2 ? 1 : 2;
        snprintf(cluster.layout, sizeof cluster.layout, "1x%dx%d", sockets, ranks / sockets);
        sweep(&cluster);
    }
}

TEST(uneven_nodes_in_any_order)
{
    for (int ranks = 3; ranks <= MOST_RANKS; ranks++) {
        struct cluster cluster = {.order = (enum order)(ranks % 3),
                                  .switch_size = ranks % 4 ? 0 : 3,
                                  .seed = (uint64_t)ranks};
        char *end = cluster.layout;
        for (int left = ranks, size = 2; left > 0; left -= size, size = (size + ranks) % 11 + 1)
            end += sprintf(end, "%s%d", left < ranks ? "+" : "", min_int(size, left));
        sweep(&cluster);
    }
}

int main(int argc, char **argv)
{
    if (argc > 1)
        everything_up_to = (int)strtol(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_rank_on_each_node),
        cmocka_unit_test(all_ranks_on_one_node),
        cmocka_unit_test(uneven_nodes_in_any_order),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
