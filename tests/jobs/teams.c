/* Making teams, and asking about them. */
#include "support/unit.h"
#include "support/venue.h"

#include <string.h>

/* Checks the members as the team reports them, and as a collective finds them. */
static void check_members(const struct rank *self, strata_team *team, const int *want, int count)
{
    int32_t mine = self->rank, all[16];
    CHECK_EQUAL(strata_team_size(team), count);
    CHECK_EQUAL(want[strata_team_rank(team)], self->rank);
    CHECK_OK(strata_allgather(team, &mine, all, 1, STRATA_INT32));
    for (int r = 0; r < count; r++) {
        CHECK_EQUAL(all[r], want[r]);
        CHECK_EQUAL(strata_team_world_rank(team, r), want[r]);
    }
    CHECK_EQUAL(strata_team_world_rank(team, count), -1);
    CHECK_EQUAL(strata_team_world_rank(team, -1), -1);
}

static void split_by_color(struct rank *self)
{
    static const int colors[] = {7, -1, 7, 0, 7, 0}, keys[] = {5, 0, -5, 1, 5, 1};
    static const int sevens[] = {2, 0, 4}, zeros[] = {3, 5};
    strata_team *team = self->world, *copy;
    CHECK_OK(strata_team_split(self->world, colors[self->rank], keys[self->rank], NULL, &team));
    if (self->rank == 1) {
        CHECK(team == NULL);
        return;
    }
    CHECK_OK(strata_team_dup(team, NULL, &copy));
    CHECK_OK(strata_team_free(team));
    check_members(self, copy, colors[self->rank] ? sevens : zeros, colors[self->rank] ? 3 : 2);
    CHECK_EQUAL(strata_team_nodes(copy), colors[self->rank] ? 2 : 1);
}

TEST(test_split_orders_by_key_then_rank) { RUN_JOB(split_by_color, .layout = "2x3"); }

static void split_by_level(struct rank *self)
{
    static const int nodes[2][4] = {{0, 2, 3, 5}, {1, 4}}, first_socket[] = {0, 3};
    bool on_b = self->rank == 1 || self->rank == 4;
    strata_team *team;
    CHECK_OK(strata_team_split_level(self->world, "node", NULL, &team));
    check_members(self, team, nodes[on_b], on_b ? 2 : 4);
    CHECK_OK(strata_team_split_level(self->world, "socket", NULL, &team));
    if (self->rank == 0 || self->rank == 3)
        check_members(self, team, first_socket, 2);
    else
        check_members(self, team, &self->rank, 1);
    CHECK_STATUS(strata_team_split_level(self->world, "sokket", NULL, &team), STRATA_ERR_ARGUMENT);
    CHECK_ERROR_SAYS("sokket");
    CHECK_OK(strata_barrier(self->world));
}

TEST(test_split_by_level)
{
    RUN_JOB(split_by_level, .ranks = 6, .synthetic = "package:2 core:2 pu:1",
            .placement = "[placement]\nversion = 1\n[nodes]\na = 0 2 3 5\nb = 1 4\n[locations]\n"
                         "0 1 = core:0\n2 = core:2\n3 = core:1\n4 = core:3\n5 = core:1+core:2\n");
}

static void create_from_lists(struct rank *self)
{
    static const int members[] = {4, 0, 1}, places[] = {2, 0}, inner_members[] = {1, 4};
    strata_team *team, *inner;
    /* The others are asleep meanwhile. The same tag serves again once a team is made. */
    for (int round = 0; round < 3 && self->rank != 2 && self->rank != 3; round++) {
        CHECK_OK(strata_team_create(self->world, members, 3, 9, NULL, &team));
        check_members(self, team, members, 3);
        if (self->rank == 0)
            continue;
        CHECK_OK(strata_team_create(team, places, 2, 9, NULL, &inner));
        check_members(self, inner, inner_members, 2);
    }
    CHECK(rank_barrier(self));
}

TEST(test_only_members_create)
{
    RUN_JOB(create_from_lists, .ranks = 5);
    RUN_JOB(create_from_lists, .layout = "3+2");
}

static void check_setting(const strata_team *team, const char *name, const char *want)
{
    char value[64];
    CHECK_OK(strata_team_setting(team, name, value, sizeof value));
    if (strcmp(value, want) != 0)
        CHECK_FAIL("%s is %s, not %s", name, value, want);
}

static void inherit_settings(struct rank *self)
{
    strata_team_options options = STRATA_TEAM_OPTIONS_INIT;
    strata_team *child, *grandchild;
    options.settings = SETTINGS("DEPTH=5", "BARRIER_ALGORITHM=knomial:3");
    CHECK_OK(strata_team_dup(self->world, &options, &child));
    CHECK_OK(strata_team_dup(child, NULL, &grandchild));
    check_setting(self->world, "DEPTH", "2");
    check_setting(grandchild, "DEPTH", "5");
    check_setting(grandchild, "BANKS", "3");
    CHECK(strcmp(strata_team_algorithm(grandchild), "none") == 0);
    CHECK_OK(strata_barrier(grandchild));
    CHECK(strcmp(strata_team_algorithm(grandchild), "knomial") == 0);
}

TEST(test_settings_are_inherited)
{
    RUN_JOB(inherit_settings, .layout = "2+1", .settings = SETTINGS("BANKS=3", "DEPTH=2"));
}

static void give_bad_settings(struct rank *self)
{
    static const char *const bad[] = {"BANKS=0", "BANKZ=2", "PROVIDER=tcp", "BANKS=7"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        strata_team_options options = STRATA_TEAM_OPTIONS_INIT;
        const char *const *settings = SETTINGS(bad[i]);
        strata_team *team;
        check_doing("giving %s on one rank", bad[i]);
        options.settings = self->rank == 1 ? settings : NULL;
        CHECK_STATUS(strata_team_dup(self->world, &options, &team), STRATA_ERR_SETTING);
        CHECK_ERROR_SAYS(i == 2 ? "PROVIDER" : "BANK");
        CHECK_OK(strata_barrier(self->world));
    }
}

TEST(test_bad_settings_fail_on_all_ranks) { RUN_JOB(give_bad_settings, .layout = "2+1"); }

static void join_two_worlds(struct rank *self)
{
    strata_team *second;
    CHECK_OK(strata_init_hosted(&self->host, &self->options, &second));
    for (uint64_t seed = 0; seed < 40; seed++) {
        struct shape shape = shape_draw(seed, self->ranks, 20000);
        trial_once(&shape, seed % 2 && second ? second : self->world);
        if (seed == 30) {
            CHECK_OK(strata_finalize(second));
            second = NULL;
        }
    }
}

TEST(test_two_worlds) { RUN_JOB(join_two_worlds, .layout = "2+1"); }

TEST_MAIN(cmocka_unit_test(test_split_orders_by_key_then_rank),
          cmocka_unit_test(test_split_by_level), cmocka_unit_test(test_only_members_create),
          cmocka_unit_test(test_settings_are_inherited),
          cmocka_unit_test(test_bad_settings_fail_on_all_ranks), cmocka_unit_test(test_two_worlds))
