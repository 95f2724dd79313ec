/* A stuck call names its real stragglers in a few lines, and a timeout makes that an error. */
#include "fault.h"
#include "support/unit.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>

struct stall {
    uint64_t stragglers;
    const char *words; /* that the report must hold */
    bool polls;
};

static strata_status meet(strata_team *team, bool polls)
{
    strata_request *request;
    if (!polls)
        return strata_barrier(team);
    CHECK_OK(strata_post(team, &STRATA_CALL(STRATA_BARRIER), &request));
    return test_until_done(request);
}

static void check_report(const char *report, const char *words)
{
    char host[64];
    char expected[200];
    snprintf(host, sizeof host, "%s", strstr(report, " on ") + strlen(" on "));
    host[strcspn(host, ";")] = '\0';
    size_t used = 0;
    for (; *words; words++)
        used += *words == '@' ? (size_t)sprintf(expected + used, "%s", host)
                              : (size_t)sprintf(expected + used, "%c", *words);
    if (strcmp(strchr(report, ';'), expected) != 0)
        CHECK_FAIL("\"%s\" does not end in \"%s\"", report, expected);
}

/* The stragglers come once there is a report. */
static void straggle(struct rank *self)
{
    const struct stall *stall = self->context;
    struct transcript *transcript = self->shared;
    char setting[32];
    snprintf(setting, sizeof setting, "WARN_AFTER=%gs", 0.1 * patience());
    strata_team *team = dup_with(self->world, SETTINGS(setting));
    transcribe_to(transcript);
    rank_barrier(self);
    while (stall->stragglers >> self->rank & 1 && transcript->lines == 0)
        sleep_for(0.005);
    CHECK_OK(meet(team, stall->polls));
    rank_barrier(self);
    CHECK(transcript->lines <= 3);
    CHECK(strstr(transcript->text[0], "call 1, barrier, has waited "));
    check_report(transcript->text[0], stall->words);
}

TEST(test_stragglers_on_a_node)
{
    struct stall stall = {1 << 3 | 3 << 6, "; not arrived: rank 3 on @, ranks 6-7 on @", false};
    RUN_JOB(straggle, .ranks = 8, .settings = SETTINGS("GROUP_LIMIT=2"), .context = &stall);
}

TEST(test_stragglers_behind_other_nodes)
{
    struct stall stall = {
        1 << 0 | 1 << 4 | 3 << 6,
        "; not arrived: rank 0 on @, rank 4 on @; busy or cut off: ranks 6-7 on @", false};
    RUN_JOB(straggle, .layout = "5x2", .context = &stall);
    stall = (struct stall){1 << 3, "; not arrived: rank 3 on @", true};
    RUN_JOB(straggle, .layout = "2x2", .context = &stall);
}

TEST(test_many_nodes_give_few_lines)
{
    struct stall stall = {UINT64_C(1) << 37, "; not arrived: rank 37 on @", false};
    RUN_JOB(straggle, .layout = "12x4", .context = &stall);
}

TEST(test_a_long_list_is_cut_short)
{
    struct stall stall = {0xaaaa, NULL, false};
    stall.words = "; not arrived: rank 1 on @, rank 3 on @, rank 5 on @, rank 7 on @ and 4 more";
    RUN_JOB(straggle, .ranks = 16, .context = &stall);
}

/* The straggler comes only after the others have failed, and finds that out. */
static void time_out(struct rank *self)
{
    const struct stall *stall = self->context;
    double timeout = 0.4 * patience();
    char setting[32];
    snprintf(setting, sizeof setting, "TIMEOUT=%gs", timeout);
    strata_team *team = dup_with(self->world, SETTINGS(setting));
    rank_barrier(self);
    bool straggler = stall->stragglers >> self->rank & 1;
    if (straggler)
        rank_barrier(self);
    double start = seconds_now();
    strata_status status = meet(team, stall->polls);
    /* The others may have done their whole part of the call. */
    CHECK_STATUS(straggler ? strata_barrier(team) : status, STRATA_ERR_TIMEOUT);
    CHECK(seconds_now() - start < timeout + 0.1 * patience());
    CHECK_ERROR_SAYS("call 1, barrier, timed out after ");
    if (!straggler)
        rank_barrier(self);
    CHECK_ERROR_SAYS(stall->words);
    CHECK_OK(sum_ranks(self->world, 1));
}

TEST(test_timeouts)
{
    struct stall stall = {1 << 2, "not arrived: rank 2 on ", true};
    RUN_JOB(time_out, .ranks = 3, .context = &stall);
    stall = (struct stall){1 << 4, "not arrived: rank 4 on ", false};
    RUN_JOB(time_out, .layout = "3x2", .context = &stall);
}

/* Both compute for longer than the timeout, with a call under way. */
static void overlap(struct rank *self)
{
    strata_team *team = dup_with(self->world, SETTINGS("TIMEOUT=1s"));
    strata_request *request;
    if (self->rank == 0) {
        CHECK_OK(strata_post(team, &STRATA_CALL(STRATA_BARRIER), &request));
        CHECK_OK(strata_progress(team));
        sleep_for(1.1);
        CHECK_OK(strata_progress(team));
    }
    rank_barrier(self);
    CHECK_OK(self->rank == 0 ? strata_wait(request) : strata_barrier(team));
}

TEST(test_computing_is_not_waiting) { RUN_JOB(overlap, .ranks = 2); }

static void create_late(struct rank *self)
{
    struct transcript *transcript = self->shared;
    int everyone[] = {0, 1, 2, 3};
    char setting[32];
    snprintf(setting, sizeof setting, "WARN_AFTER=%gs", 0.1 * patience());
    strata_team_options options = {.size = sizeof options, .settings = SETTINGS(setting)};
    strata_team *team;
    transcribe_to(transcript);
    rank_barrier(self);
    while (self->rank == 3 && transcript->lines == 0)
        sleep_for(0.005);
    CHECK_OK(strata_team_create(self->world, everyone, 4, 0, &options, &team));
    for (int line = 0; line < transcript->lines && self->rank == 3; line++)
        CHECK(strstr(transcript->text[line], " s for world rank 3 on "));

    options.settings = SETTINGS("TIMEOUT=0.1s");
    if (self->rank != 3) {
        CHECK_STATUS(strata_team_create(self->world, everyone, 4, 1, &options, &team),
                     STRATA_ERR_TIMEOUT);
        CHECK_ERROR_SAYS("making a team timed out");
    }
}

TEST(test_making_a_team) { RUN_JOB(create_late, .layout = "2x2"); }

/* Rank 0 is stopped for longer than the timeout, while it waits for the set-up messages of rank 1.
 */
static void be_suspended(struct rank *self)
{
    strata_team_options options = {.size = sizeof options, .settings = SETTINGS("TIMEOUT=1.2s")};
    strata_team *team;
    rank_barrier(self);
    if (self->rank == 1) {
        sleep_for(0.1);
        CHECK(kill(rank_pid(0), SIGSTOP) == 0);
        sleep_for(1.3);
        CHECK(kill(rank_pid(0), SIGCONT) == 0);
        sleep_for(0.1);
    }
    CHECK_OK(strata_team_create(self->world, (int[]){0, 1}, 2, 0, &options, &team));
}

TEST(test_suspended_is_not_waiting) { RUN_JOB(be_suspended, .ranks = 2); }

/* For longer than a dead rank takes to be noticed. */
static void stop_and_go(struct rank *self)
{
    rank_barrier(self);
    if (self->rank == 0) {
        sleep_for(0.1);
        CHECK(kill(rank_pid(2), SIGSTOP) == 0 && kill(rank_pid(3), SIGSTOP) == 0);
    }
    strata_request *request;
    CHECK_OK(strata_post(self->world, &STRATA_CALL(STRATA_BARRIER), &request));
    for (double end = seconds_now() + 2; self->rank == 0 && seconds_now() < end; sleep_for(0.01))
        CHECK_OK(strata_progress(self->world));
    if (self->rank == 0)
        CHECK(kill(rank_pid(2), SIGCONT) == 0 && kill(rank_pid(3), SIGCONT) == 0);
    CHECK_OK(strata_wait(request));
    CHECK_OK(sum_ranks(self->world, 1));
}

TEST(test_stopped_is_not_dead) { RUN_JOB(stop_and_go, .layout = "3+1"); }

TEST_MAIN(cmocka_unit_test(test_stragglers_on_a_node),
          cmocka_unit_test(test_stragglers_behind_other_nodes),
          cmocka_unit_test(test_a_long_list_is_cut_short),
          cmocka_unit_test(test_many_nodes_give_few_lines), cmocka_unit_test(test_timeouts),
          cmocka_unit_test(test_computing_is_not_waiting), cmocka_unit_test(test_making_a_team),
          cmocka_unit_test(test_suspended_is_not_waiting),
          cmocka_unit_test(test_stopped_is_not_dead))
