/* What the default rules promise, in counts that hold on any machine. */
#include "bcol/ptpcoll/ptpcoll.h"
#include "scenario.h"

struct totals {
    uint64_t messages, message_bytes, rounds;
    uint64_t most_sent_bytes, most_reduced_bytes, all_reduced_bytes;
    int fragments, most_sends, most_pollers;
    double seconds;
};

static struct totals totals_of(struct cluster *cluster, enum family family, size_t count)
{
    struct sim_result result;
    scenario_prove(cluster, &(struct scenario){.family = family, .count = count}, &result);
    struct totals totals = {.fragments = result.fragments,
                            .most_sends = result.most_sends,
                            .most_pollers = result.most_pollers,
                            .seconds = result.seconds};
    for (int level = 0; level < result.level_count; level++) {
        totals.messages += result.levels[level].messages;
        totals.message_bytes += result.levels[level].message_bytes;
        totals.rounds += result.levels[level].rounds;
    }
    for (int rank = 0; rank < cluster->topology.ranks; rank++) {
        const struct sim_load *load = &result.loads[rank];
        totals.most_sent_bytes = max_size(totals.most_sent_bytes, load->sent_bytes);
        totals.most_reduced_bytes = max_size(totals.most_reduced_bytes, load->reduced_bytes);
        totals.all_reduced_bytes += load->reduced_bytes;
    }
    sim_result_free(&result);
    return totals;
}

#define AT_MOST(value, limit, cluster, family)                                                     \
    do {                                                                                           \
        if ((double)(value) > (double)(limit))                                                     \
            fail_msg("%s on %s: %s is %g, above %g", family_name(family), (cluster)->layout,       \
                     #value, (double)(value), (double)(limit));                                    \
    } while (0)

static int log2_up(int number)
{
    int bits = 0;
    while (1 << bits < number)
        bits++;
    return bits;
}

static const enum family on_one_vector[] = {FAMILY_BROADCAST, FAMILY_REDUCE, FAMILY_ALLREDUCE,
                                            FAMILY_SCAN};

static void check_logarithmic(struct cluster *cluster, enum family family, size_t count)
{
    int depth = log2_up(cluster->topology.ranks);
    struct totals totals = totals_of(cluster, family, count);
    AT_MOST(totals.rounds, 2 * depth, cluster, family);
    AT_MOST(totals.most_sends, 3 * depth, cluster, family);
    AT_MOST(totals.most_pollers, 3 * depth, cluster, family);
}

TEST(few_elements_take_logarithmic_rounds_and_fan_out)
{
    for (int ranks = 2; ranks <= 130; ranks++) {
        struct cluster clusters[3];
        cluster_plain(&clusters[0], "%dx1", ranks);
        cluster_plain(&clusters[1], "1x%d", ranks);
        cluster_plain(&clusters[2], ranks % 2 ? "%dx2+1" : "%dx2", ranks / 2);
        for (struct cluster *cluster = clusters; cluster < clusters + 3; cluster++) {
            for (size_t i = 0; i < COUNT_OF(on_one_vector); i++) {
                check_logarithmic(cluster, on_one_vector[i], 1);
                check_logarithmic(cluster, on_one_vector[i], (size_t)ranks - 1);
                check_logarithmic(cluster, on_one_vector[i], (size_t)ranks);
            }
            check_logarithmic(cluster, FAMILY_BARRIER, 0);
            cluster_close(cluster);
        }
    }
}

/* The least that a node can send is (N - 1) / N of the vector to reduce it, and as much again to
 * spread the result. Shares are whole cache lines, which the 3% allows for. */
TEST(large_reductions_are_bandwidth_optimal_at_any_node_count)
{
    for (int nodes = 2; nodes <= 33; nodes++) {
        for (int each = 1; each <= 2; each++) {
            struct cluster cluster;
            size_t count = KIB(128) / (size_t)each;
            double least = 1.03 * 8 * (double)count * (nodes - 1) / nodes;
            cluster_plain(&cluster, "%dx%d", nodes, each);
            struct totals all = totals_of(&cluster, FAMILY_ALLREDUCE, count);
            struct totals rooted = totals_of(&cluster, FAMILY_REDUCE, count);
            struct totals scattered =
                totals_of(&cluster, FAMILY_REDUCE_SCATTER, count / (size_t)(nodes * each));
            AT_MOST(all.most_sent_bytes, 2 * least, &cluster, FAMILY_ALLREDUCE);
            AT_MOST(rooted.most_sent_bytes, 2 * least, &cluster, FAMILY_REDUCE);
            AT_MOST(scattered.most_sent_bytes, least, &cluster, FAMILY_REDUCE_SCATTER);
            cluster_close(&cluster);
        }
    }
}

TEST(a_small_alltoall_crosses_the_network_once_a_node_pair_or_less)
{
    static const char *const layouts[] = {"2x2",    "2x4",  "4x4",  "3+2+1",    "8x8",
                                          "9x4",    "2x32", "16x8", "33x2",     "64x1",
                                          "7+1+16", "2x64", "9x32", "5+60+1+33"};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        struct cluster cluster;
        cluster_plain(&cluster, "%s", layouts[i]);
        int nodes = cluster.topology.tree.nodes;
        AT_MOST(totals_of(&cluster, FAMILY_ALLTOALL, 1).messages, nodes * (nodes - 1), &cluster,
                FAMILY_ALLTOALL);
        cluster_close(&cluster);
    }
}

TEST(a_small_allreduce_sends_no_more_than_with_one_rank_on_each_node)
{
    for (int nodes = 2; nodes <= 20; nodes++) {
        for (size_t count = 1; count <= 128; count *= 128) {
            struct cluster lone;
            struct cluster full;
            cluster_plain(&lone, "%dx1", nodes);
            cluster_plain(&full, nodes % 2 ? "%dx4" : "%dx2x9", nodes);
            struct totals least = totals_of(&lone, FAMILY_ALLREDUCE, count);
            struct totals totals = totals_of(&full, FAMILY_ALLREDUCE, count);
            AT_MOST(totals.messages, least.messages, &full, FAMILY_ALLREDUCE);
            AT_MOST(totals.message_bytes, least.message_bytes, &full, FAMILY_ALLREDUCE);
            cluster_close(&lone);
            cluster_close(&full);
        }
    }
}

static const char *const large_nodes[] = {"1x128", "1x2x64", "1x8x16", "2x2x64"};

/* A leader is polled by the rest of each subgroup that it leads, and here it leads at most three.
 */
TEST(on_128_cores_few_ranks_poll_each_flag)
{
    for (size_t i = 0; i < COUNT_OF(large_nodes); i++) {
        struct cluster cluster;
        cluster_plain(&cluster, "%s", large_nodes[i]);
        for (enum family family = 0; family < FAMILIES; family++) {
            bool has_blocks = family_traits[family].in_blocks || family_traits[family].out_blocks;
            if (family != FAMILY_ALLTOALL || cluster.topology.tree.nodes == 1)
                AT_MOST(totals_of(&cluster, family, has_blocks ? 64 : KIB(16)).most_pollers, 16,
                        &cluster, family);
            AT_MOST(totals_of(&cluster, family, 1).most_pollers, 16, &cluster, family);
        }
        cluster_close(&cluster);
    }
}

TEST(on_128_cores_no_leader_does_the_arithmetic_of_its_node)
{
    static const enum family families[] = {FAMILY_REDUCE, FAMILY_ALLREDUCE, FAMILY_REDUCE_SCATTER};
    for (size_t i = 0; i < COUNT_OF(large_nodes); i++) {
        struct cluster cluster;
        cluster_plain(&cluster, "%s", large_nodes[i]);
        size_t ranks = (size_t)cluster.topology.ranks;
        for (const enum family *family = families; family < families + 3; family++) {
            size_t blocks = *family == FAMILY_REDUCE_SCATTER ? ranks : 1;
            struct totals small = totals_of(&cluster, *family, 1);
            struct totals large = totals_of(&cluster, *family, KIB(30) / blocks);
            AT_MOST(small.most_reduced_bytes, 16 * blocks * 8, &cluster, *family);
            AT_MOST(large.most_reduced_bytes * ranks, 3 * large.all_reduced_bytes, &cluster,
                    *family);
        }
        cluster_close(&cluster);
    }
}

/* The largest subgroup that `rank` leads in a call with this root. */
static const struct sbgp_group *led_by(const struct sbgp_tree *tree, int rank, int root)
{
    struct builder builder = {.position = tree->position_of[rank], .root = tree->position_of[root]};
    const struct sbgp_group *led = &tree->groups[builder.position];
    while (led->parent >= 0 && represents(&builder, &tree->groups[led->parent]))
        led = &tree->groups[led->parent];
    return led;
}

static void check_waiting(struct cluster *cluster, const struct scenario *scenario)
{
    struct sim_result result;
    scenario_prove(cluster, scenario, &result);
    const struct sbgp_tree *tree = result.selection.tree;
    check_doing("%s", scenario_text(cluster, scenario));
    bool to_root = family_traits[scenario->family].to_root;
    CHECK_EQUAL(result.loads[scenario->root].awaited, to_root ? tree->ranks - 1 : 0);
    for (int rank = 0; rank < tree->ranks; rank++) {
        const struct sim_load *load = &result.loads[rank];
        if (!to_root) /* only the chain of leaders that pass the data on */
            CHECK(load->awaited <= log2_up(tree->nodes) + tree->groups[tree->top].height);
        else if (rank != scenario->root && result.selection.algorithm == ALGORITHM_DIRECT)
            CHECK_EQUAL(load->awaited, 0);
        else if (rank != scenario->root && load->receives == 0)
            CHECK(load->awaited < led_by(tree, rank, scenario->root)->size);
    }
    sim_result_free(&result);
}

TEST(in_a_small_rooted_call_a_rank_waits_only_for_data_that_passes_through_it)
{
    static const char *const layouts[] = {"1x2", "1x8", "1x9", "1x2x24", "2x1",
                                          "2x4", "9x1", "5x3", "3x2x12", "7+1+16"};
    static const enum family rooted[] = {FAMILY_BROADCAST, FAMILY_SCATTER, FAMILY_GATHER,
                                         FAMILY_REDUCE};
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        struct cluster cluster;
        cluster_plain(&cluster, "%s", layouts[i]);
        for (size_t turn = 0; turn < 8 * COUNT_OF(rooted); turn++)
            check_waiting(&cluster, &(struct scenario){
                                        .family = rooted[turn / 8],
                                        .forced = {turn & 1 ? ALGORITHM_DIRECT : ALGORITHM_AUTO, 0},
                                        .count = turn & 2 ? 512 : 1,
                                        .root = turn & 4 ? cluster.topology.ranks - 1 : 0,
                                        .counts_awaited = true});
        cluster_close(&cluster);
    }
}

static void stage_both(struct plan *plan, int rank, int fragment, void *context)
{
    (void)rank, (void)fragment, (void)context;
    CHECK(plan_stage(plan, true, true));
}

static struct sim_result typed_call(struct cluster *cluster, enum family family)
{
    struct sim_result result;
    scenario_prove(cluster,
                   &(struct scenario){.family = family,
                                      .forced = {ALGORITHM_DIRECT, 0},
                                      .count = KIB(1),
                                      .tamper = stage_both},
                   &result);
    return result;
}

TEST(staging_packs_a_span_once_and_reuses_its_scratch)
{
    struct cluster cluster;
    cluster_plain(&cluster, "%dx1", 3 * PTP_PEERS_AT_ONCE);
    struct sim_result broadcast = typed_call(&cluster, FAMILY_BROADCAST);
    struct sim_result alltoall = typed_call(&cluster, FAMILY_ALLTOALL);
    CHECK_EQUAL(broadcast.most_scratch, KIB(8));
    CHECK_EQUAL(broadcast.loads[0].copied_bytes, 3 * KIB(8)); /* once before each wait */
    CHECK_EQUAL(alltoall.most_scratch, KIB(8) * 2 * PTP_PEERS_AT_ONCE);
    sim_result_free(&broadcast);
    sim_result_free(&alltoall);
    cluster_close(&cluster);
}

/* Times come from the model. One more round is a large step for the smallest teams. */
static void check_no_cliff(bool one_node, enum family family, size_t count)
{
    double before = 0;
    for (int size = 4; size <= 130; size++) {
        struct cluster cluster;
        cluster_plain(&cluster, one_node ? "1x%d" : "%dx1", size);
        double seconds = totals_of(&cluster, family, count).seconds;
        if (size > 4)
            AT_MOST(seconds / before, size <= 17 ? 3 : 1.7, &cluster, family);
        before = seconds;
        cluster_close(&cluster);
    }
}

TEST(no_number_of_ranks_has_a_cliff)
{
    for (size_t count = 1; count <= KIB(6); count *= KIB(6)) {
        for (size_t i = 0; i < COUNT_OF(on_one_vector); i++) {
            check_no_cliff(true, on_one_vector[i], count);
            check_no_cliff(false, on_one_vector[i], count);
        }
    }
}

TEST_MAIN(
    cmocka_unit_test(few_elements_take_logarithmic_rounds_and_fan_out),
    cmocka_unit_test(large_reductions_are_bandwidth_optimal_at_any_node_count),
    cmocka_unit_test(a_small_alltoall_crosses_the_network_once_a_node_pair_or_less),
    cmocka_unit_test(a_small_allreduce_sends_no_more_than_with_one_rank_on_each_node),
    cmocka_unit_test(on_128_cores_few_ranks_poll_each_flag),
    cmocka_unit_test(on_128_cores_no_leader_does_the_arithmetic_of_its_node),
    cmocka_unit_test(staging_packs_a_span_once_and_reuses_its_scratch),
    cmocka_unit_test(in_a_small_rooted_call_a_rank_waits_only_for_data_that_passes_through_it),
    cmocka_unit_test(no_number_of_ranks_has_a_cliff))
