/* The overrides in real jobs, and jobs whose ranks are given different ones. */
#include "support/job.h"
#include "support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PLACEMENT "[placement]\nversion = 1\n"
#define TUNING "[tuning]\nversion = 1\n"

static void check_sum(strata_team *team, size_t count)
{
    int ranks = strata_team_size(team);
    int32_t *data = check_calloc(count, sizeof *data);
    for (size_t i = 0; i < count; i++)
        data[i] = strata_team_rank(team) + 1;
    CHECK_OK(strata_allreduce(team, data, data, count, STRATA_INT32, STRATA_SUM));
    for (size_t i = 0; i < count; i++)
        CHECK_EQUAL(data[i], ranks * (ranks + 1) / 2);
    free(data);
}

/* `sharers` has a character for each rank, the same for ranks that share the level. */
struct sharing {
    const char *level, *sharers;
};

static void check_sharing(struct rank *self)
{
    check_sum(self->world, 1);
    check_sum(self->world, 50000);
    for (const struct sharing *sharing = self->context; sharing->level; sharing++) {
        check_doing("splitting by %s", sharing->level);
        strata_team *team;
        CHECK_OK(strata_team_split_level(self->world, sharing->level, NULL, &team));
        int members = 0;
        for (int rank = 0; rank < self->ranks; rank++)
            if (sharing->sharers[rank] == sharing->sharers[self->rank])
                CHECK_EQUAL(strata_team_world_rank(team, members++), rank);
        CHECK_EQUAL(strata_team_size(team), members);
        check_sum(team, 3);
        CHECK_OK(strata_team_free(team));
    }
}

#define SHARING(...) .context = ((struct sharing[]){__VA_ARGS__, {NULL, NULL}})

TEST(odd_bindings)
{
    RUN_JOB(check_sharing, .ranks = 4, .synthetic = "package:2 core:2 pu:1",
            .placement = PLACEMENT "[locations]\n0 = core:0\n1 = core:1 + core:2\n2 = core:3\n"
                                   "3 = unbound\n",
            SHARING({"socket", "abcd"}, {"node", "aaaa"}));
}

TEST(shuffled_nodes_on_switches_in_racks)
{
    RUN_JOB(check_sharing, .ranks = 6,
            .placement = PLACEMENT "[nodes]\na = 0, 4\nb = 1\nc = 2, 5\nd = 3\n"
                                   "[switches]\ns = a, d\nt = b\nu = c\n[racks]\nr = s, u\nq = t\n",
            SHARING({"node", "abcdac"}, {"switch", "stussu"}, {"rack", "rqrrrr"}));
}

TEST(sockets_from_a_layout)
{
    RUN_JOB(check_sharing, .ranks = 5, .layout = "1x2x2+1", SHARING({"package", "aabbc"}));
}

static void start(struct rank *self)
{
    CHECK_OK(strata_init_hosted(&self->host, &self->options, &self->world));
}

static const char *host_name = "here";

/* In place of the C library's, since a real name of its own takes privileges. */
int gethostname(char *name, size_t len) { return snprintf(name, len, "%s", host_name) < 0; }

static void hide_rank_0(struct rank *self)
{
    if (self->rank == 0)
        host_name = "there";
    start(self);
    check_sharing(self);
}

/* The other four learn that they have a node to themselves only when all have met. */
TEST(a_described_machine_beside_a_rank_that_cannot_share_memory)
{
    RUN_JOB(hide_rank_0, .ranks = 5, .manual = true, .synthetic = "package:2 core:2 pu:1",
            .settings = SETTINGS("INTERFACE=lo"), SHARING({"node", "abbbb"}, {"socket", "abbcc"}));
}

static void set_to_file(const char *variable, const char *text)
{
    int descriptor = memfd_create("file", 0);
    CHECK(write(descriptor, text, strlen(text)) == (ssize_t)strlen(text));
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    setenv(variable, path, 1);
}

static void follow_rules(struct rank *self)
{
    set_to_file("STRATA_TUNING",
                self->rank ? TUNING "[allreduce]\nbytes = 0-1K\nalgorithm = knomial:3\n"
                                    "[allreduce]\nnodes = 2\nlevels = flat\nfragment = 4K\n"
                                    "algorithm = recursive_doubling\n"
                           : TUNING "[Small]\r\nalgorithm=KNOMIAL\r\nradix=3\r\nbytes=0-1024\r\n"
                                    "collective=allreduce\r\n[AllReduce] # large\r\nnodes=2-2\r\n"
                                    "levels=FLAT\r\nfragment=4KiB\r\nalgorithm=recursive doubling");
    start(self);
    check_sum(self->world, 256);
    CHECK(strcmp(strata_team_algorithm(self->world), "knomial") == 0);
    check_sum(self->world, 50000);
    CHECK(strcmp(strata_team_algorithm(self->world), "recursive_doubling") == 0);
}

TEST(tuning_files_that_mean_the_same_choose_the_algorithm)
{
    RUN_JOB(follow_rules, .layout = "2x2", .manual = true);
}

/* The last rank gets `odd`, and the others `usual` unless that is NULL. A value of several lines is
 * a file's text. */
struct difference {
    const char *variable, *usual, *odd, *message;
};

static void expect_refusal(struct rank *self)
{
    const struct difference *difference = self->context;
    check_doing("%s=%s", difference->variable, difference->odd);
    const char *value = self->rank == self->ranks - 1 ? difference->odd : difference->usual;
    if (value && strchr(value, '\n'))
        set_to_file(difference->variable, value);
    else if (value)
        setenv(difference->variable, value, 1);
    CHECK_STATUS(strata_init_hosted(&self->host, &self->options, &self->world), STRATA_ERR_SETTING);
    CHECK_ERROR_SAYS(difference->message);
}

TEST(every_rank_hears_what_is_wrong_on_one)
{
    static struct difference differences[] = {
        {"STRATA_BANKS", NULL, "2", "BANKS=2"},
        {"STRATA_BANKS", NULL, "some", "STRATA_BANKS: 'some'"},
        {"STRATA_LEVELS", NULL, "flat", "LEVELS=flat"},
        {"STRATA_LEVELS", NULL, "nuam", "did you mean 'numa'?"},
        {"STRATA_LAYOUT", "2+1", "1+2", "LAYOUT=1+2"},
        {"STRATA_LAYOUT", "2x2", "2x2", "has 4 ranks, but the job has 3"},
        {"STRATA_SCAN_ALGORITHM", NULL, "direct", "SCAN_ALGORITHM=direct"},
        {"STRATA_TUNING", NULL, TUNING "[scan]\nfragment = 8K\n", "fragment = 8K"},
        {"STRATA_TUNING", TUNING "[scan]\nradix = 2\n", TUNING "[scan]\nradix = 3\n", "auto:3"},
        {"STRATA_TUNING", TUNING, TUNING "[scan]\nradix = 1\n", ":4: the radix '1'"},
        {"STRATA_TUNING", TUNING, "/no/such.ini", "/no/such.ini: No such file"},
        {"STRATA_PLACEMENT", NULL, PLACEMENT "[nodes]\na = all\n", "placement"},
        {"STRATA_PLACEMENT", PLACEMENT "[nodes]\na = 0\nb = 1-2\n",
         PLACEMENT "[nodes]\na = 0-1\nb = 2\n", "placement"},
        {"STRATA_PLACEMENT", PLACEMENT "[locations]\n1 = core:99999\n",
         PLACEMENT "[locations]\n1 = core:99999\n", ":4: there is no core:99999"},
        {"HWLOC_XMLFILE", NULL, "<topology>\n", "hwloc cannot read"},
    };
    for (size_t i = 0; i < sizeof differences / sizeof *differences; i++)
        RUN_JOB(expect_refusal, .ranks = 3, .manual = true, .context = &differences[i]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(odd_bindings),
        cmocka_unit_test(shuffled_nodes_on_switches_in_racks),
        cmocka_unit_test(sockets_from_a_layout),
        cmocka_unit_test(a_described_machine_beside_a_rank_that_cannot_share_memory),
        cmocka_unit_test(tuning_files_that_mean_the_same_choose_the_algorithm),
        cmocka_unit_test(every_rank_hears_what_is_wrong_on_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
