#include "picture.h"
#include "sbgp/placement.h"

#include <stdlib.h>
#include <string.h>

#define HEAD "[placement]\nversion = 1\n"

static const char *placed(const char *layout, const char *text)
{
    char option[64];
    snprintf(option, sizeof option, "PLACEMENT=%s", file_holding(text, strlen(text)));
    setenv("HWLOC_SYNTHETIC", "package:2 core:2 pu:1", 1);
    return picture_of(layout, OPTIONS(option));
}

TEST(the_version_1_sample_keeps_its_meaning)
{
    setenv("HWLOC_SYNTHETIC", "package:2 core:2 pu:1", 1);
    assert_string_equal(
        picture_of("10", OPTIONS("PLACEMENT=samples/placement-v1.ini")),
        "network(rack(switch(node(socket(0 2) socket(1 3)) node(4 6)) node(5 7)) node(8 9))");
}

TEST(placements_give_their_trees)
{
    static const char *const cases[][3] = {
        {"2", HEAD, "node(0 1)"},
        {"4", HEAD "[nodes]\na = 0 3\nb = 1;2\n", "network(node(0 3) node(1 2))"},
        {"4", HEAD "[Nodes]\nA = 0\nb = 1 - 2\na = 3,\n", "network(node(0 3) node(1 2))"},
        {"6", HEAD "[nodes]\na = all/3\nb = 1-/3\nc = 2..5/3\n",
         "network(node(0 3) node(1 4) node(2 5))"},
        {"8", HEAD "[nodes]\na = 0-3\nb = 4-7\n",
         "network(node(socket(0 1) socket(2 3)) node(socket(4 5) socket(6 7)))"},
        {"4", HEAD "[locations]\nall = Socket : all\n", "node(socket(0 2) socket(1 3))"},
        {"4", HEAD "[locations]\n0 = core:0\n1 = core:1+core:2\n2 = core:3\n3 = unbound\n",
         "node(0 1 2 3)"},
        {"4", HEAD "[locations]\n0 = core:0+core:1\n3,1 = package:1.core:0-1\n2 = pu:1\n",
         "node(socket(0 2) socket(1 3))"},
        {"4x1", HEAD "[switches]\na = node[0,2], elsewhere\nb = NODE1 node3\n",
         "network(switch(0 2) switch(1 3))"},
        {"12x1", HEAD "[switches]\na = n[1-2]x[1,3], node[1][0,1]\nb = node[0-9]\n",
         "network(switch(0 1 2 3 4 5 6 7 8 9) switch(10 11))"},
        {"5x1", HEAD "[switches]\ntop = a b\na = node[0-1]\nb = node[2-3]\nc = node4\n",
         "network(switch(switch(0 1) switch(2 3)) 4)"},
        {"3x1", HEAD "[racks]\nr = node0 node2\ns = node1\n[switches]\nall = r s\n",
         "switch(rack(0 2) 1)"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(placed(cases[i][0], cases[i][1]), cases[i][2]);
}

TEST(a_bad_placement_gets_its_line_and_cause)
{
    static const char *const cases[][3] = {
        {"2", HEAD "[node]\n", ":3: unknown section 'node'; did you mean 'nodes'?"},
        {"2", HEAD "[nodes]\na = 0-2\n", ":4: there is no rank 2; the job has ranks 0 to 1"},
        {"2", HEAD "[nodes]\na = 5-\n", ":4: there is no rank 5"},
        {"2", HEAD "[nodes]\na = 0-99999999999\n", ":4: '0-99999999999' is not a rank"},
        {"2", HEAD "[nodes]\na = 1-0\n", ":4: '1-0' is not a rank"},
        {"2", HEAD "[nodes]\na = 0-1/0\n", ":4: '0-1/0' is not a rank"},
        {"2", HEAD "[nodes]\na = 0, 1x\n", ":4: '1x' is not a rank"},
        {"2", HEAD "[nodes]\na =\n", ":4: the line lists no ranks"},
        {"2", HEAD "[nodes]\na b = 0\n", ":4: 'a b' is not a name"},
        {"2", HEAD "[nodes]\na = 0-1\nb = 1\n", ":5: rank 1 is already on node 'a'"},
        {"2", HEAD "[nodes]\na = 0\n", ": [nodes] puts rank 1 on no node"},
        {"2x1", HEAD "[nodes]\na = all\n", "rank 0 (on node0) and rank 1 (on node1) on one node"},
        {"2", HEAD "[locations]\n0 = cor:1\n", ":4: unknown level 'cor'; did you mean 'core'?"},
        {"2", HEAD "[locations]\n0 = 3\n", ":4: '3' is not a location"},
        {"2", HEAD "[locations]\n0 = core:4\n", ":4: there is no core:4; the machine has 4"},
        {"2", HEAD "[locations]\n0 = package:1.core:2\n", "no core:2; the socket has 2"},
        {"2", HEAD "[locations]\n0 = l3:all\n", "no l3:0; the machine has 0"},
        {"2", HEAD "[locations]\nall = core:0\n1 = core:1\n", ":5: rank 1 already has a location"},
        {"1x2x1", HEAD "[locations]\n0 = core:0\n", "use only one"},
        {"2x1", HEAD "[switches]\ns = node0\nt = ndoe1\n",
         "no switch or rack lists the node 'node1'"},
        {"2", HEAD "[nodes]\nleft = all\n[switches]\ns = lfet\n",
         ":6: unknown node, switch or rack 'lfet'; did you mean 'left'?"},
        {"2", HEAD "[switches]\ns1 = node0\nleaf = x\ntop = s1, laef\n", "did you mean 'leaf'?"},
        {"2", HEAD "[switches]\nleaf = node0\n[racks]\nr = laef\n", ":4: no rack lists the switch"},
        {"2", HEAD "[switches]\ns = node0\nt = node0\n",
         ":5: 'node0' is already in the switch 's'"},
        {"2", HEAD "[switches]\ns = node0\n[racks]\ns = x\n", ":6: 's' is already a switch"},
        {"2", HEAD "[switches]\ns = t\nt = s\n", "is inside itself"},
        {"2", HEAD "[switches]\ns = n[1-\n", ":4: 'n[1-' is not a range of names"},
        {"2", HEAD "[switches]\ns = r[1-2]n[1-\n", ":4: 'r1n[1-' is not a range of names"},
        {"2", HEAD "[switches]\ns = r[0-99999]n[0-99999]\n", ":4: a placement may have at most"},
        {"2", HEAD "[switches]\ns = n[0-2000000000]\n", ":4: a placement may have at most"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const char *message = placed(cases[i][0], cases[i][1]);
        if (!strstr(message, cases[i][2]))
            fail_msg("expected '%s', got '%s'", cases[i][2], message);
    }
    assert_string_equal(picture_of("2", OPTIONS("PLACEMENT=/dev/zero")),
                        "/dev/zero: a placement file may be at most 16MiB");
}

static uint64_t meaning_of(const char *text)
{
    struct sbgp_placement *placement;
    assert_ok(sbgp_placement_read("p.ini", text, 4, &placement));
    uint64_t hash = placement->hash;
    sbgp_placement_free(placement);
    return hash;
}

TEST(the_hash_follows_the_meaning)
{
    uint64_t hash = meaning_of(HEAD "[nodes]\na = 0-1\nb = 2-3\n[locations]\n0 = core:1\n");
    assert_true(hash == meaning_of(HEAD "[locations]\n0=Core:1\n[nodes]\nB = 3, 2\na = 0 1 # x\n"));
    assert_true(hash != meaning_of(HEAD "[nodes]\na = 0-2\nb = 3\n[locations]\n0 = core:1\n"));
    assert_true(hash != meaning_of(HEAD "[nodes]\na = 0-1\nb = 2-3\n[locations]\n0 = core:2\n"));
    assert_true(meaning_of(HEAD "[racks]\nr = a\ns = b") !=
                meaning_of(HEAD "[racks]\nr = b\ns = a"));
}

TEST(a_host_may_be_listed_without_its_domain)
{
    struct sbgp_placement *placement;
    assert_ok(sbgp_placement_read("p.ini", HEAD "[switches]\ns = c[08-10]n\n", 1, &placement));
    int uplink;
    assert_ok(sbgp_placement_uplink(placement, "C09n.cluster.example", &uplink));
    assert_string_equal(placement->places[uplink].name, "s");
    assert_refused(sbgp_placement_uplink(placement, "c9n", &uplink), "nearest name is 'c09n'");
    sbgp_placement_free(placement);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLEAN_TEST(the_version_1_sample_keeps_its_meaning),
        CLEAN_TEST(placements_give_their_trees),
        CLEAN_TEST(a_bad_placement_gets_its_line_and_cause),
        CLEAN_TEST(the_hash_follows_the_meaning),
        CLEAN_TEST(a_host_may_be_listed_without_its_domain),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
