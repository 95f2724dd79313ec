/* Seeded mixtures of everything that can shape a plan. Usage: random [FIRST_SEED [SEEDS]] */
#include "scenario.h"

#include <stdlib.h>
#include <string.h>

enum { MOST_RANKS = 64, CALLS_PER_CLUSTER = 20, MOST_FRAGMENTS = 5 };

static uint64_t first_seed = 0, seeds = 100;

__attribute__((format(printf, 2, 3))) static void append(char *text, const char *format, ...)
{
    size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, SCENARIO_TEXT_BYTES - used, format, arguments);
    va_end(arguments);
}

static void pick_layout(struct dice *dice, char *layout)
{
    static const int node_sizes[] = {1, 2, 3, 5, 12, MOST_RANKS};
    int left = dice_between(dice, 1, dice_one_in(dice, 3) ? MOST_RANKS : 16);
    int largest = DICE_PICK(dice, node_sizes);
    while (left > 0) {
        int size = min_int(left, dice_between(dice, 1, largest));
        int sockets = dice_between(dice, 1, min_int(size, 4));
        int cores = size / sockets;
        int nodes = dice_one_in(dice, 3) ? dice_between(dice, 1, left / (sockets * cores)) : 1;
        append(layout, "%s%dx%dx%d", *layout ? "+" : "", nodes, sockets, cores);
        left -= nodes * sockets * cores;
    }
}

static void pick_cluster(struct dice *dice, struct cluster *cluster)
{
    static const int buffers[] = {256, 256, 320, 1024, 4096, 16384};
    static const int fragments[] = {1, 8, 100, 1000, 1 << 20};
    static const char *const levels[] = {"flat", "node", "socket,core"};
    pick_layout(dice, cluster->layout);
    cluster->order = (enum order)dice_below(dice, 3);
    cluster->switch_size = dice_one_in(dice, 3) ? dice_between(dice, 1, 5) : 0;
    cluster->odd_binding = dice_one_in(dice, 3);
    if (!dice_one_in(dice, 3))
        append(cluster->settings, "BUFFER_SIZE=%d ", DICE_PICK(dice, buffers));
    if (dice_one_in(dice, 2))
        append(cluster->settings, "GROUP_LIMIT=%d ",
               dice_between(dice, 2, dice_one_in(dice, 4) ? 64 : 4));
    if (dice_one_in(dice, 5))
        append(cluster->settings, "FRAGMENT=%d ", DICE_PICK(dice, fragments));
    if (dice_one_in(dice, 5))
        append(cluster->settings, "LEVELS=%s ", DICE_PICK(dice, levels));
    append(cluster->settings, "DEPTH=%d", dice_between(dice, 1, 4));
}

/* Any size, but in few enough fragments that the run is short. */
static size_t pick_count(struct dice *dice, struct cluster *cluster,
                         const struct scenario *scenario)
{
    size_t count = dice_below(dice, (size_t)2 << dice_below(dice, 21));
    cluster->topology.settings.forced[scenario->family] = scenario->forced;
    for (; count > 1; count /= 2) {
        struct shape shape =
            shape_of(scenario->family, count * scenario->element, scenario->element, 0);
        struct selection selection;
        shape.ordered = scenario->ordered;
        if (selection_make(&cluster->topology, &shape, &selection) != STRATA_OK ||
            shape.bytes <=
                selection.piece_bytes * (selection_repeats(&selection) ? MOST_FRAGMENTS : 2))
            break;
    }
    return count;
}

static struct scenario pick_scenario(struct dice *dice, struct cluster *cluster)
{
    static const size_t elements[] = {1, 1, 2, 4, 8, 8, 8, 16, 32, 3, 12, 24, 100, 200};
    struct scenario scenario = {.family = (enum family)dice_below(dice, FAMILIES)};
    enum algorithm algorithms[ALGORITHMS];
    int offered = algorithms_of(scenario.family, algorithms);
    scenario.forced.algorithm = algorithms[dice_below(dice, (size_t)offered)];
    if (dice_one_in(dice, 2))
        scenario.forced.radix = dice_between(dice, 2, dice_one_in(dice, 4) ? RADIX_MAX : 7);
    scenario.element = DICE_PICK(dice, elements);
    scenario.root = dice_between(dice, 0, cluster->topology.ranks - 1);
    scenario.exclusive = dice_one_in(dice, 2);
    scenario.averages = dice_one_in(dice, 4);
    scenario.ordered = dice_one_in(dice, 3);
    scenario.in_place = dice_one_in(dice, 2);
    scenario.uneven = dice_one_in(dice, 2);
    scenario.typed = dice_one_in(dice, 3);
    scenario.seed = dice_word(dice);
    scenario_make_legal(&scenario);
    scenario.count = pick_count(dice, cluster, &scenario);
    return scenario;
}

TEST(random_calls_on_random_clusters_are_right)
{
    uint64_t proved = 0;
    for (uint64_t seed = first_seed; seed < first_seed + seeds; seed++) {
        struct dice dice = dice_for(seed, 0);
        struct cluster cluster = {.seed = seed};
        pick_cluster(&dice, &cluster);
        cluster_open(&cluster);
        for (int call = 0; call < CALLS_PER_CLUSTER; call++) {
            struct scenario scenario = pick_scenario(&dice, &cluster);
            proved += scenario_prove_if_supported(&cluster, &scenario);
        }
        cluster_close(&cluster);
    }
    print_message("proved %llu of %llu calls; the rest do not fit their buffers\n",
                  (unsigned long long)proved, (unsigned long long)seeds * CALLS_PER_CLUSTER);
    assert_true(seeds < 10 || proved > seeds * CALLS_PER_CLUSTER * 9 / 10);
}

int main(int argc, char **argv)
{
    if (argc > 1)
        first_seed = strtoull(argv[1], NULL, 10);
    if (argc > 2)
        seeds = strtoull(argv[2], NULL, 10);
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_calls_on_random_clusters_are_right)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
