/* A stall in a large job, with stragglers all over it, is still reported in a few lines that name
 * only stragglers and count them all. It runs under bench/on-hosts 16. */
#include "fault.h"
#include "hosts.h"
#include "support/unit.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HOSTS = 16, MOST_LINES = 3 };
enum presence { ARRIVED, ABSENT, ON_A_SILENT_HOST };

struct crowd {
    int ranks;
    int host[JOB_MAX_RANKS];
    enum presence presence[JOB_MAX_RANKS];
};

/* A third of the ranks straggle, rank 0 among them, and so do all the ranks of two hosts. */
static struct crowd draw_crowd(int ranks, bool round_robin)
{
    struct dice dice = dice_for((uint64_t)ranks, round_robin);
    struct crowd crowd = {.ranks = ranks};
    bool answers[1 + HOSTS] = {false};
    for (int rank = 0; rank < ranks; rank++) {
        int host = crowd.host[rank] = 1 + (round_robin ? rank % HOSTS : rank * HOSTS / ranks);
        bool late = dice_one_in(&dice, 3) || rank == 0 || host == 5 || host == 11;
        crowd.presence[rank] = late ? ABSENT : ARRIVED;
        answers[host] |= !late;
    }
    for (int rank = 0; rank < ranks; rank++)
        if (!answers[crowd.host[rank]])
            crowd.presence[rank] = ON_A_SILENT_HOST;
    return crowd;
}

/* Reads what follows `words`, if they come next. */
static bool take_number(const char **text, const char *words, int *number)
{
    char *end;
    if (strncmp(*text, words, strlen(words)) != 0)
        return false;
    *number = (int)strtol(*text + strlen(words), &end, 10);
    *text = end;
    return true;
}

/* A list is like "not arrived: rank 3 on h1, ranks 8-11 on h2 and 40 more". */
static void check_list(const struct crowd *crowd, const char *report, const char *heading,
                       enum presence listed)
{
    const char *text = strstr(report, heading);
    int first, host = 0, named = 0, more = 0, all = 0;
    CHECK(text);
    text += strlen(heading);
    while (take_number(&text, " ranks ", &first) || take_number(&text, " rank ", &first)) {
        int last = first;
        take_number(&text, "-", &last);
        CHECK(take_number(&text, " on h", &host) && first >= 0 && last < crowd->ranks);
        for (int rank = first; rank <= last; rank++, named++) {
            CHECK_EQUAL(crowd->presence[rank], listed);
            CHECK_EQUAL(crowd->host[rank], host);
        }
        text += *text == ',';
    }
    take_number(&text, " and ", &more);
    for (int rank = 0; rank < crowd->ranks; rank++)
        all += crowd->presence[rank] == listed;
    CHECK(named > 0);
    CHECK_EQUAL(named + more, all);
}

/* The stragglers stay away until every rank has had time to give its first report. */
static void straggle(struct rank *self)
{
    const struct crowd *crowd = self->context;
    struct transcript *transcript = self->shared;
    char setting[32];
    snprintf(setting, sizeof setting, "WARN_AFTER=%gs", patience());
    host_enter(crowd->host[self->rank]);
    CHECK_OK(start_rank(self));
    strata_team *team = dup_with(self->world, SETTINGS(setting));
    transcribe_to(transcript);
    rank_barrier(self);
    if (crowd->presence[self->rank] != ARRIVED) {
        while (transcript->lines == 0)
            sleep_for(0.05);
        sleep_for(patience() / 2);
    }
    CHECK_OK(sum_ranks(team, 1));
    rank_barrier(self);
    for (int line = 0; self->rank == 0 && line < transcript->lines; line++) {
        const char *report = transcript->text[line];
        check_doing("one of %d reports: %s", transcript->lines, report);
        CHECK(transcript->lines <= MOST_LINES);
        check_list(crowd, report, "; not arrived:", ABSENT);
        check_list(crowd, report, "; busy or cut off:", ON_A_SILENT_HOST);
        printf("%s\n", report);
    }
    CHECK_OK(strata_finalize(self->world));
}

static void run(int ranks, bool round_robin)
{
    struct crowd crowd = draw_crowd(ranks, round_robin);
    RUN_JOB(straggle, .ranks = ranks, .manual = true, .context = &crowd, .seconds = 300,
            .settings = SETTINGS("CONNECT_TIMEOUT=2min"));
}

TEST(test_64_ranks_dealt_round_robin) { run(64, true); }
TEST(test_256_ranks_in_blocks) { run(256, false); }

TEST_MAIN_ON_HOSTS(HOSTS, cmocka_unit_test(test_64_ranks_dealt_round_robin),
                   cmocka_unit_test(test_256_ranks_in_blocks))
