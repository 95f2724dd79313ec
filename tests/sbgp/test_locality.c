/* Start-up's three steps, with this one process standing in for every rank in turn. */
#include "picture.h"

#include <hwloc.h>
#include <sched.h>
#include <string.h>

enum { MOST_RANKS = 8 };

static struct settings settings;
static struct sbgp_job job;
static struct sbgp_locality localities[MOST_RANKS];
static char near_cards[MOST_RANKS][SBGP_CARD_NAMES_BYTES];

/* `hosts`, unless NULL, has a letter for each rank: the host that it is to seem to be on. */
static strata_status start(int ranks, const char *option, const char *hosts,
                           hwloc_topology_t topology)
{
    sbgp_job_close(&job);
    assert_ok(settings_load(&settings, OPTIONS(option)));
    strata_status status = sbgp_job_open(&job, ranks, &settings, NULL);
    job.localities = localities;
    for (int round = 0; status == STRATA_OK && (round == 0 || job.locate_again); round++) {
        assert_in_range(round, 0, 1);
        struct sbgp_locality gathered[MOST_RANKS];
        for (int rank = 0; rank < ranks && status == STRATA_OK; rank++) {
            status = sbgp_locate(&job, rank, topology, &gathered[rank], near_cards[rank]);
            if (hosts)
                gathered[rank].host = gathered[rank].node = (uint64_t)hosts[rank];
        }
        memcpy(job.localities, gathered, (size_t)ranks * sizeof *gathered);
        if (status == STRATA_OK)
            status = sbgp_job_settle(&job);
    }
    return status;
}

static void assert_picture(const char *picture)
{
    assert_string_equal(picture_and_close(&job, &settings), picture);
}

TEST(a_real_binding_is_read)
{
    cpu_set_t before;
    assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
    int cpu = sched_getcpu();
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    strata_status status = start(2, NULL, NULL, NULL);
    assert_int_equal(sched_setaffinity(0, sizeof before, &before), 0);
    assert_ok(status);
    assert_int_equal(job.localities[0].objects[SBGP_PU].first_cpu, cpu);
    assert_true(sbgp_crowded(&job, 0));
    assert_picture("node(0 1)");

    assert_ok(start(1, NULL, NULL, NULL));
    assert_int_equal(job.localities[0].cpus.count, CPU_COUNT(&before));
    assert_int_equal(job.localities[0].objects[SBGP_PU].cpus, CPU_COUNT(&before) == 1);
    assert_false(sbgp_crowded(&job, 0));
}

TEST(a_layout_must_fit_the_job)
{
    assert_ok(start(5, "LAYOUT=1x2x2+1", NULL, NULL));
    assert_picture("network(node(socket(0 1) socket(2 3)) 4)");
    assert_refused(start(3, "LAYOUT=2x2", NULL, NULL), "2x2 has 4 ranks, but the job has 3");
    assert_refused(start(3, "LAYOUT=three", NULL, NULL), "STRATA_LAYOUT: bad layout 'three'");
    assert_fails(start(SBGP_MAX_RANKS + 1, NULL, NULL, NULL), STRATA_ERR_ARGUMENT, "1 to 4194304");
    assert_ok(start(2, "LAYOUT=2x1", NULL, NULL));
    job.localities[1].overrides++;
    assert_refused(sbgp_job_settle(&job), "ranks 0 and 1 have different");
}

TEST(ranks_are_spread_over_a_described_machine)
{
    setenv("HWLOC_SYNTHETIC", "package:2 core:4 pu:2", 1);
    assert_ok(start(4, NULL, NULL, NULL));
    assert_picture("node(socket(0 1) socket(2 3))");
    assert_ok(start(8, NULL, "abababab", NULL));
    assert_picture("network(node(socket(0 2) socket(4 6)) node(socket(1 3) socket(5 7)))");
    assert_ok(start(7, NULL, "aaaabbb", NULL));
    assert_picture("network(node(socket(0 1) socket(2 3)) node(socket(4 5) 6))");
}

TEST(a_description_that_hwloc_cannot_read_is_refused)
{
    setenv("HWLOC_XMLFILE", "/no/such.xml", 1);
    assert_refused(start(1, NULL, NULL, NULL), "/no/such.xml: No such file");
    setenv("HWLOC_XMLFILE", "/dev/zero", 1);
    assert_refused(start(1, NULL, NULL, NULL), "not a file");
    static const char *const texts[] = {"", "hello", "<topology version=\"2.0\"><object type="};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        setenv("HWLOC_XMLFILE", file_holding(texts[i], strlen(texts[i])), 1);
        assert_refused(start(4, "LAYOUT=1x2x2", NULL, NULL), "HWLOC_XMLFILE: hwloc cannot read");
    }
    static const char *const unsound[] = {
        "<object type=\"Machine\" cpuset=\"0x1\">",
        "<object cpuset=\"0x1\" complete_cpuset=\"0x1\" nodeset=\"0x1\">",
        "<object cpuset=\"0xf...f\" complete_cpuset=\"0xf...f\">",
    };
    for (size_t i = 0; i < COUNT_OF(unsound); i++) {
        setenv("HWLOC_XMLFILE", file_holding(unsound[i], strlen(unsound[i])), 1);
        assert_refused(start(1, NULL, NULL, NULL), "export the file with lstopo");
    }
    setenv("HWLOC_SYNTHETIC", "pakage:2", 1);
    assert_refused(start(1, NULL, NULL, NULL), "HWLOC_SYNTHETIC: hwloc cannot read 'pakage:2'");
}

TEST(a_host_may_hand_over_its_topology)
{
    hwloc_topology_t topology;
    assert_int_equal(hwloc_topology_init(&topology), 0);
    assert_int_equal(hwloc_topology_set_synthetic(topology, "l3:3 core:2 pu:1"), 0);
    assert_fails(start(6, NULL, NULL, topology), STRATA_ERR_ARGUMENT, "not loaded");
    assert_int_equal(hwloc_topology_load(topology), 0);
    assert_ok(start(6, NULL, NULL, topology));
    hwloc_topology_destroy(topology);
    assert_picture("node(l3(0 1) l3(2 3) l3(4 5))");
}

TEST(leaders_are_near_the_network_card)
{
    setenv("HWLOC_XMLFILE", "samples/two-cards.xml", 1);
    assert_string_equal(picture_of("4+1", NULL), "network(node(socket(0 1) *socket(2 3)) 4)");
    assert_string_equal(picture_of("4+1", OPTIONS("INTERFACE=eth0")),
                        "network(node(socket(0 1) socket(2 3)) 4)");
    assert_string_equal(picture_of("4", NULL), "node(socket(0 1) socket(2 3))");
}

TEST(each_rank_knows_the_cards_near_it)
{
    setenv("HWLOC_XMLFILE", "samples/two-cards.xml", 1);
    assert_ok(start(4, NULL, NULL, NULL));
    for (int rank = 0; rank < 4; rank++)
        assert_string_equal(near_cards[rank], rank < 2 ? "" : "rxe1 mlx5_0");
}

TEST(an_unknown_level_is_a_bad_argument)
{
    assert_ok(start(1, NULL, NULL, NULL));
    uint64_t object;
    assert_fails(sbgp_object_of(&job, 0, "nod", &object), STRATA_ERR_ARGUMENT, "mean 'node'?");
    assert_fails(sbgp_object_of(&job, 0, "flat", &object), STRATA_ERR_ARGUMENT, "unknown level");
    assert_fails(sbgp_object_of(&job, 0, "rack", &object), STRATA_ERR_ARGUMENT, "placement file");
    sbgp_job_close(&job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLEAN_TEST(a_real_binding_is_read),
        CLEAN_TEST(a_layout_must_fit_the_job),
        CLEAN_TEST(ranks_are_spread_over_a_described_machine),
        CLEAN_TEST(a_description_that_hwloc_cannot_read_is_refused),
        CLEAN_TEST(a_host_may_hand_over_its_topology),
        CLEAN_TEST(leaders_are_near_the_network_card),
        CLEAN_TEST(each_rank_knows_the_cards_near_it),
        CLEAN_TEST(an_unknown_level_is_a_bad_argument),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
