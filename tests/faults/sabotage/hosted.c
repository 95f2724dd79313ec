/* Fails each call of set-up in turn, on one of three ranks. A first round counts the calls, and
 * each later round fails one. AddressSanitizer finds leaks from the heap.
 *
 * FAULTS_VERBOSE=1 prints each outcome. FAULTS_ONLY=calloc:3 fails only third calls of calloc. */
#include "base/status.h"
#include "bench/footprint.h"
#include "faults/fault.h"
#include "faults/hosts.h"
#include "sabotage.h"
#include "support/unit.h"

#include <fnmatch.h>
#include <hwloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { RANKS = 3, ROUND_SECONDS = 60 };

/* How often these are called depends on timing, so only the first few calls from a site fail. */
static const char polled[] = "@(fi_cq_read|recv|recvmsg|readdir|getpeername|fi_inject)";
enum { MOST_POLLS = 3 };

struct scene {
    int victim;
    const char *functions; /* a pattern for those that are to fail */
    const char *const *settings;
    bool transfers;       /* the calls that fail a transfer, in place of all others */
    bool victim_is_first; /* to arrive, so that it makes the machine's shared memory */
    const char *placement;
    const char *variable, *value; /* for the environment */
    const char *hosts;            /* a map for host_enter */
};

/* Shared by the ranks. */
struct campaign {
    struct census census;
    int site, nth; /* the call that fails in this round; `nth` is 0 in the first */
    int struck, refused;
    _Atomic strata_status started[RANKS];
};

static bool is_over(const struct campaign *campaign)
{
    return campaign->nth > 0 && campaign->site == campaign->census.count;
}

static bool matches(const char *pattern, const struct site *site)
{
    return fnmatch(pattern, site->function, FNM_EXTMATCH) == 0;
}

/* These rounds are slow: a failed transfer waits some seconds for a death to explain it. */
static bool fails_a_transfer(const struct site *site)
{
    return matches("fi_@(av_insert|inject|mr_reg|tsendmsg|sendmsg)", site) ||
           strstr(site->file, "ofi/core/pool.c");
}

static bool is_wanted(const struct scene *scene, const struct site *site, int nth)
{
    const char *only = getenv("FAULTS_ONLY");
    char call[80];
    snprintf(call, sizeof call, "%s:%d", site->function, nth);
    return matches(scene->functions, site) && fails_a_transfer(site) == scene->transfers &&
           (nth <= MOST_POLLS || !matches(polled, site)) && (!only || fnmatch(only, call, 0) == 0);
}

static void choose_next_call(struct campaign *campaign, const struct scene *scene)
{
    for (campaign->nth++; !is_over(campaign); campaign->site++, campaign->nth = 1) {
        const struct site *site = &campaign->census.sites[campaign->site];
        for (; campaign->nth <= site->calls; campaign->nth++)
            if (is_wanted(scene, site, campaign->nth))
                return;
    }
}

/* ---- One round ---- */

/* The first call of a kind on a team makes its plan. */
static strata_status make_first_calls(strata_team *team)
{
    static const size_t counts[RANKS] = {1, 1, 1};
    int value = strata_team_rank(team) + 1, sum = 0, all[RANKS];
    strata_call call = STRATA_CALL(STRATA_ALLREDUCE, .in = &value, .out = &sum, .count = 1,
                                   .type = STRATA_INT32, .op = STRATA_SUM);
    strata_request *request;
    TRY(strata_post(team, &call, &request));
    TRY(strata_request_free(request));
    CHECK_EQUAL(sum, 1 + 2 + 3);
    TRY(strata_allgatherv(team, &value, all, counts, NULL, STRATA_INT32));
    CHECK(all[0] == 1 && all[1] == 2 && all[2] == 3);
    return STRATA_OK;
}

static strata_status make_teams(strata_team *world)
{
    static const int everyone[RANKS] = {1, 2, 0};
    strata_team_options options = {.size = sizeof options, .settings = SETTINGS("WARN_AFTER=30s")};
    strata_team *listed, *copy, *part;
    TRY(strata_team_create(world, everyone, RANKS, 0, &options, &listed));
    TRY(strata_team_dup(listed, NULL, &copy));
    TRY(strata_team_split(copy, 0, -strata_team_rank(world), NULL, &part));
    return make_first_calls(part);
}

/* Nobody has died or disagreed, and the settings are good. They may take the blame only where hwloc
 * refuses a machine that they describe, or they join a rank that is forbidden to identify itself.
 */
static void check_is_apt(strata_status status, const struct site *site)
{
    static const char unclear[] =
        "@(hwloc_topology_@(load|set_xml|set_synthetic)|gethostname|stat)";
    if (status == STRATA_OK)
        return;
    CHECK(*strata_last_error());
    if (status != STRATA_ERR_NETWORK && !(status == STRATA_ERR_SETTING && matches(unclear, site)))
        CHECK_STATUS(status, STRATA_ERR_RESOURCE);
}

static int (*plain_allgather)(const void *mine, void *all, size_t bytes, void *context);

static int tardy_allgather(const void *mine, void *all, size_t bytes, void *context)
{
    int error = plain_allgather(mine, all, bytes, context);
    usleep(100000);
    return error;
}

static strata_status live(struct rank *self)
{
    struct campaign *campaign = self->shared;
    strata_status status = start_rank(self);
    campaign->started[self->rank] = status;
    CHECK((status == STRATA_OK) == (self->world != NULL));
    if (status == STRATA_OK)
        status = make_teams(self->world);
    check_is_apt(status, &campaign->census.sites[campaign->site]);
    if (self->world)
        strata_finalize(self->world);
    return status;
}

static void play_round(struct rank *self)
{
    const struct scene *scene = self->context;
    struct campaign *campaign = self->shared;
    const struct site *site = &campaign->census.sites[campaign->site];
    bool victim = self->rank == scene->victim;
    if (campaign->nth > 0)
        check_doing("set-up in which call %d of %s at %s:%d fails", campaign->nth, site->function,
                    site->file, site->line);
    struct footprint before = footprint_now();
    if (victim && campaign->nth > 0)
        sabotage_aim(*site, campaign->nth);
    else if (victim)
        sabotage_count(&campaign->census);
    alarm(ROUND_SECONDS);
    strata_status status = live(self);
    bool struck = sabotage_end();
    struct footprint after = footprint_now();
    CHECK_EQUAL(after.descriptors, before.descriptors);
    CHECK_EQUAL(after.shared_bytes, before.shared_bytes);
    CHECK_EQUAL(sabotage_fi_infos(), 0);

    rank_barrier(self);
    CHECK_EQUAL(campaign->started[self->rank], campaign->started[0]);
    if (victim && !struck)
        CHECK_OK(status);
    if (struck && getenv("FAULTS_VERBOSE"))
        fprintf(stderr, "failed %s at %s:%d: %s\n", site->function, site->file, site->line,
                status == STRATA_OK ? "no error" : strata_last_error());
    if (victim) {
        campaign->struck += struck;
        campaign->refused += status != STRATA_OK;
        choose_next_call(campaign, scene);
    }
    rank_barrier(self);
}

/* ---- All rounds ---- */

static void play_all_rounds(struct rank *self)
{
    const struct scene *scene = self->context;
    if (scene->hosts)
        host_enter(scene->hosts[self->rank] - '0');
    if (scene->variable)
        CHECK(setenv(scene->variable, scene->value, 1) == 0);
    if (scene->victim_is_first && self->rank != scene->victim) {
        plain_allgather = self->host.allgather;
        self->host.allgather = tardy_allgather;
    }
    CHECK_OK(live(self)); /* does what is done once in a process */
    while (!is_over(self->shared))
        play_round(self);
}

static void run_jobs(rank_fn *play, struct scene scene)
{
    struct campaign campaign = {0};
    while (!is_over(&campaign))
        RUN_JOB(play, .ranks = RANKS, .manual = true, .context = &scene, .shared = &campaign,
                .shared_bytes = sizeof campaign, .seconds = 3600, .settings = scene.settings,
                .placement = scene.placement);
    print_message("%d calls failed in turn, and %d of them gave an error\n", campaign.struck,
                  campaign.refused);
    assert_true(campaign.refused > 0 || getenv("FAULTS_ONLY"));
}

static void run(struct scene scene) { run_jobs(play_all_rounds, scene); }

/* Each round has new processes. It comes first, as other tests load libfabric into their parent. */
TEST(test_what_is_done_once)
{
    run_jobs(play_round, (struct scene){1, "@(dlopen|dlsym|setenv|pthread_atfork|fi_getinfo)",
                                        .settings = SETTINGS("LAYOUT=1+2")});
}

TEST(test_on_a_node)
{
    run((struct scene){0, "*", .settings = SETTINGS("INTERFACE=lo")});
    run((struct scene){2, "*", .settings = SETTINGS("INTERFACE=lo", "PROGRESS_THREAD=1")});
}

TEST(test_making_the_memory)
{
    run((struct scene){1, "@(memfd_create|fchmod|ftruncate|sendmsg)", .victim_is_first = true,
                       .settings = SETTINGS("INTERFACE=lo")});
}

TEST(test_on_virtual_nodes) { run((struct scene){1, "*", .settings = SETTINGS("LAYOUT=1+2")}); }

TEST(test_on_a_machine_from_files)
{
    run((struct scene){
        1, "*", .settings = SETTINGS("TUNING=" TUNING_FILE, "INTERFACE=lo"),
        .variable = "HWLOC_SYNTHETIC", .value = "package:2 [numa] core:2 pu:1",
        .placement = "[placement]\nversion = 1\n[nodes]\na = 0-2\n[locations]\n0-1 = core:0-1\n"
                     "[switches]\nleaf = a\n[racks]\neast = leaf\n"});
    run((struct scene){1, "hwloc_bitmap_*", .settings = SETTINGS("INTERFACE=lo"),
                       .variable = "HWLOC_SYNTHETIC", .value = "package:2 pu:2"});
}

TEST(test_on_a_machine_in_xml)
{
    char path[4096];
    hwloc_topology_t topology;
    snprintf(path, sizeof path, "%s/machine-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    close(mkstemp(path));
    assert_true(hwloc_topology_init(&topology) == 0 &&
                hwloc_topology_set_synthetic(topology, "package:2 [numa] pu:2") == 0 &&
                hwloc_topology_load(topology) == 0 &&
                hwloc_topology_export_xml(topology, path, 0) == 0);
    hwloc_topology_destroy(topology);
    /* Taken for real, a machine with two memories is searched for its network cards. */
    assert_int_equal(setenv("HWLOC_THISSYSTEM", "1", 1), 0);
    run((struct scene){1, "@(hwloc_*|stat|access|fopen|getdelim|fclose|glob)",
                       .settings = SETTINGS("INTERFACE=lo"), .variable = "HWLOC_XMLFILE",
                       .value = path});
    unsetenv("HWLOC_THISSYSTEM");
    unlink(path);
}

TEST(test_transfers)
{
    run((struct scene){1, "*", .transfers = true,
                       .settings = SETTINGS("LAYOUT=1+2", "PROVIDER=:register")});
}

/* With two subnets to choose from, each is probed. */
TEST(test_across_hosts)
{
    if (!getenv("HOST_AGENT"))
        skip();
    hosts_require(2);
    for (int host = 1; host <= 2; host++)
        CHECK(host_run(host, "ip address add 10.77.1.$1/24 dev eth0"));
    run((struct scene){0, "*", .hosts = "112"});
}

TEST_MAIN(cmocka_unit_test(test_what_is_done_once), cmocka_unit_test(test_on_a_node),
          cmocka_unit_test(test_making_the_memory), cmocka_unit_test(test_on_virtual_nodes),
          cmocka_unit_test(test_on_a_machine_from_files),
          cmocka_unit_test(test_on_a_machine_in_xml), cmocka_unit_test(test_transfers),
          cmocka_unit_test(test_across_hosts))
