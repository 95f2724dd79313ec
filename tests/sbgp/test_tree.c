#include "picture.h"

#include <stdlib.h>
#include <string.h>

TEST(layouts_give_their_trees)
{
    static const char *const cases[][3] = {
        {"1", NULL, "0"},
        {"2x1", NULL, "network(0 1)"},
        {"3+2+1", NULL, "network(node(0 1 2) node(3 4) 5)"},
        {" 2 X 2 + 1", NULL, "network(node(0 1) node(2 3) 4)"},
        {"1x2x2", NULL, "node(socket(0 1) socket(2 3))"},
        {"1x2x2+2", "LEVELS=l3", "network(node(l3(0 1) l3(2 3)) node(4 5))"},
        {"1x2x2", "LEVELS=node", "node(0 1 2 3)"},
        {"1x2x1", NULL, "node(0 1)"},
        {"8", NULL, "node(0 1 2 3 4 5 6 7)"},
        {"9", NULL, "node(part(0 1 2 3 4) part(5 6 7 8))"},
        {"5", "GROUP_LIMIT=2", "node(part(part(0 1) part(2 3)) 4)"},
        {"3x1", "GROUP_LIMIT=2", "network(0 1 2)"},
        {"1x2x5", "LEVELS=flat", "node(0 1 2 3 4 5 6 7 8 9)"},
        {"2x2", "LEVELS=flat", "network(0 1 2 3)"},
        {"2x2", "LEVELS=flat,l3", "STRATA_LEVELS: 'flat' cannot be combined with other levels"},
        {"2x2", "LEVELS=sockt", "STRATA_LEVELS: unknown level 'sockt'; did you mean 'socket'?"},
        {"4096x1025", NULL, "bad layout '4096x1025': a job may have at most 4194304 ranks"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_string_equal(picture_of(cases[i][0], OPTIONS(cases[i][1])), cases[i][2]);
    static const char *const malformed[] = {"",   "0",       "2x0", "2x",  "x2",
                                            "3+", "2x2x2x2", "-1",  "2 2", "99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_non_null(strstr(picture_of(malformed[i], NULL), "bad layout"));
}

TEST(levels_nest_as_the_machine_does)
{
    setenv("HWLOC_SYNTHETIC", "package:1 numa:2 l3:2 core:2 pu:1", 1);
    assert_string_equal(picture_of("8", NULL), "node(numa(l3(0 1) l3(2 3)) numa(l3(4 5) l3(6 7)))");
    setenv("HWLOC_SYNTHETIC", "package:1 l3:2 numa:2 core:2 pu:1", 1);
    assert_string_equal(picture_of("8", NULL),
                        "node(l3(numa(0 1) numa(2 3)) l3(numa(4 5) numa(6 7)))");
    setenv("HWLOC_SYNTHETIC", "package:1 die:2 core:2 pu:2(indexes=0,4,1,5,2,6,3,7)", 1);
    assert_string_equal(picture_of("8", OPTIONS("LEVELS=Core,Die")),
                        "node(die(core(0 1) core(2 3)) die(core(4 5) core(6 7)))");
}

enum { MOST_RANKS = 96, CPUS = 16 };

static const struct {
    enum sbgp_level level;
    int cpus[2]; /* on even and on odd nodes, which nest differently */
} random_levels[] = {{SBGP_SOCKET, {8, 16}}, {SBGP_NUMA, {4, 2}}, {SBGP_L3, {2, 8}}};

/* Ranks land on nodes in any order, each bound to a range of CPUs that may span objects. */
static void make_random_job(uint64_t *seed, struct sbgp_job *job)
{
    int nodes = 1 + random_below(seed, 6);
    for (int rank = 0; rank < job->ranks; rank++) {
        struct sbgp_locality *record = &job->localities[rank];
        *record = (struct sbgp_locality){.node = (uint64_t)random_below(seed, nodes), .uplink = -1};
        int first = random_below(seed, CPUS);
        int last = random_below(seed, 4) ? first : first + random_below(seed, CPUS - first);
        record->flags = random_below(seed, 5) ? 0 : SBGP_NEAR_NETWORK;
        for (size_t i = 0; i < COUNT_OF(random_levels); i++) {
            int cpus = random_levels[i].cpus[record->node % 2];
            if (first / cpus == last / cpus)
                record->objects[random_levels[i].level] =
                    (struct sbgp_object){first / cpus * cpus, cpus};
        }
    }
}

/* The ranks that share an object of a level are exactly one subgroup. */
static void assert_level_is_kept(const struct sbgp_job *job, const int *members,
                                 const struct sbgp_tree *tree, const char *level)
{
    uint64_t objects[MOST_RANKS];
    for (int position = 0; position < tree->ranks; position++)
        assert_ok(sbgp_object_of(job, members[tree->rank_at[position]], level, &objects[position]));
    for (int position = 0; position < tree->ranks; position++) {
        int sharers = 0;
        for (int other = 0; other < tree->ranks; other++)
            sharers += objects[other] == objects[position];
        const struct sbgp_group *group = &tree->groups[position];
        while (group->size < sharers)
            group = &tree->groups[group->parent];
        assert_int_equal(group->size, sharers);
        for (int other = group->first; sbgp_holds(group, other); other++)
            assert_true(objects[other] == objects[position]);
    }
}

static void assert_limit_and_leaders(const struct sbgp_job *job, const int *members,
                                     const struct sbgp_tree *tree, int limit)
{
    for (int index = 0; index < tree->group_count; index++) {
        const struct sbgp_group *group = &tree->groups[index];
        if (group->size > sbgp_node(tree, tree->node_at[group->first])->size)
            continue;
        assert_in_range(group->child_count, 0, limit);
        int leader = group->first;
        for (int p = group->first + group->size - 1; tree->nodes > 1 && p >= group->first; p--)
            if (job->localities[members[tree->rank_at[p]]].flags & SBGP_NEAR_NETWORK)
                leader = p;
        assert_int_equal(group->leader, leader);
    }
}

TEST(random_teams_of_random_jobs_keep_every_promise)
{
    struct sbgp_locality localities[MOST_RANKS];
    for (uint64_t round = 0; round < 1000; round++) {
        uint64_t seed = round;
        struct sbgp_job job = {.ranks = 1 + random_below(&seed, MOST_RANKS),
                               .localities = localities};
        make_random_job(&seed, &job);
        int members[MOST_RANKS] = {0};
        for (int i = 0; i < job.ranks; i++) {
            int j = random_below(&seed, i + 1);
            members[i] = members[j];
            members[j] = i;
        }
        int limit = 2 + random_below(&seed, 8);
        struct sbgp_tree tree;
        assert_ok(sbgp_tree_build(&job, members, 1 + random_below(&seed, job.ranks),
                                  "l3,numa,socket", limit, &tree));
        const char *broken = sbgp_tree_check(&tree, &job, members);
        if (broken)
            fail_msg("round %d broke: %s", (int)round, broken);
        assert_level_is_kept(&job, members, &tree, "node");
        for (size_t i = 0; i < COUNT_OF(random_levels); i++)
            assert_level_is_kept(&job, members, &tree, sbgp_level_name(random_levels[i].level));
        assert_limit_and_leaders(&job, members, &tree, limit);
        sbgp_tree_free(&tree);
    }
}

static void build_world(const char *layout, struct sbgp_job *job, struct sbgp_tree *tree)
{
    struct settings settings;
    assert_ok(settings_load(&settings, NULL));
    assert_ok(sbgp_job_imagine(job, layout, &settings));
    assert_ok(sbgp_tree_build(job, NULL, job->ranks, settings.team.levels, 8, tree));
    assert_null(sbgp_tree_check(tree, job, NULL));
}

TEST(the_checker_notices_damage)
{
    struct sbgp_job job;
    struct sbgp_tree tree;
    build_world("2x2x2", &job, &tree);
    struct sbgp_group *node = &tree.groups[tree.node_groups[1]];
    int *fields[] = {&tree.rank_at[2], &tree.node_at[3], &tree.largest_node, &node->leader,
                     &node->size,      &node->height,    &node->parent,      &tree.children[0]};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        ++*fields[i];
        assert_non_null(sbgp_tree_check(&tree, &job, NULL));
        --*fields[i];
    }
    job.localities[1].node++;
    assert_non_null(sbgp_tree_check(&tree, &job, NULL));
    sbgp_tree_free(&tree);
    sbgp_job_close(&job);
}

TEST(a_million_ranks_and_small_teams_among_them)
{
    struct sbgp_job job;
    struct sbgp_tree tree;
    build_world("8192x2x64", &job, &tree);
    assert_int_equal(tree.nodes, 8192);
    assert_int_equal(tree.groups[tree.top].height, 4);
    sbgp_tree_free(&tree);
    /* Were a team's tree to cost as much as the world's, this would take hours. */
    for (int first = 0; first < 10000; first++) {
        int members[] = {first + 500000, first, first + 1000000};
        assert_ok(sbgp_tree_build(&job, members, COUNT_OF(members), "socket", 8, &tree));
        assert_int_equal(tree.nodes, COUNT_OF(members));
        sbgp_tree_free(&tree);
    }
    sbgp_job_close(&job);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CLEAN_TEST(layouts_give_their_trees),
        CLEAN_TEST(levels_nest_as_the_machine_does),
        CLEAN_TEST(random_teams_of_random_jobs_keep_every_promise),
        CLEAN_TEST(the_checker_notices_damage),
        CLEAN_TEST(a_million_ranks_and_small_teams_among_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
