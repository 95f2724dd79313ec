#include "setup.h"

#include "base/status.h"
#include "base/util.h"
#include "measure.h"

#include <stdio.h>
#include <stdlib.h>

enum { TEAMS = 31, LARGE_COUNT = 1 << 20 };

enum way { DUP, SPLIT, BY_LEVEL, FROM_LIST, WAYS };

struct report {
    strata_team *world;
    int neighbours; /* on this rank's node, itself included */
    bool csv;
    const int *everyone;
    float *data;
};

/* Prints the worst rank's costs of one of `count` things made since `before`. */
static strata_status print_row(const struct report *report, const char *what, double seconds,
                               struct footprint before, struct footprint after, int count)
{
    double costs[] = {seconds * 1e6,
                      (double)(after.backed_bytes - before.backed_bytes) / count /
                          report->neighbours,
                      (double)(after.heap_bytes - before.heap_bytes) / count};
    TRY(strata_allreduce(report->world, costs, costs, COUNT_OF(costs), STRATA_FLOAT64, STRATA_MAX));
    if (strata_team_rank(report->world) == 0)
        printf(report->csv ? "%s,%.1f,%.0f,%.0f\n" : "%-24s %12.1f %14.0f %14.0f\n", what, costs[0],
               costs[1], costs[2]);
    return STRATA_OK;
}

static strata_status make_team(const struct report *report, enum way way, strata_team **team)
{
    strata_team *world = report->world;
    switch (way) {
    case DUP: return strata_team_dup(world, NULL, team);
    case SPLIT: return strata_team_split(world, 0, -strata_team_rank(world), NULL, team);
    case BY_LEVEL: return strata_team_split_level(world, "node", NULL, team);
    default:
        return strata_team_create(world, report->everyone, strata_team_size(world), 0, NULL, team);
    }
}

/* Each team is timed with its first call, since some of its set-up may wait for that. */
static strata_status report_teams(const struct report *report, const char *what, enum way way,
                                  size_t count)
{
    strata_team *teams[TEAMS];
    double times[TEAMS];
    struct footprint before = footprint_now();
    for (int i = 0; i < TEAMS; i++) {
        TRY(strata_barrier(report->world));
        double start = seconds_now();
        TRY(make_team(report, way, &teams[i]));
        TRY(strata_allreduce(teams[i], report->data, report->data, count, STRATA_FLOAT32,
                             STRATA_SUM));
        times[i] = seconds_now() - start;
    }
    struct footprint after = footprint_now();
    for (int i = 0; i < TEAMS; i++)
        TRY(strata_team_free(teams[i]));
    return print_row(report, what, measure_median(times, TEAMS), before, after, TEAMS);
}

static strata_status report_all(struct report *report, struct footprint before,
                                struct footprint after, double seconds)
{
    static const char *const names[WAYS] = {"dup + 8 B sum", "split + 8 B sum",
                                            "split_level + 8 B sum", "create + 8 B sum"};
    strata_team *node;
    if (!report->everyone || !report->data)
        return FAIL_NO_MEMORY("the benchmark");
    TRY(strata_team_split_level(report->world, "node", NULL, &node));
    report->neighbours = strata_team_size(node);
    TRY(strata_team_free(node));

    if (strata_team_rank(report->world) == 0 && report->csv)
        puts("step,microseconds,shared_bytes,heap_bytes");
    else if (strata_team_rank(report->world) == 0)
        printf("\n# set-up, for each rank\n%-24s %12s %14s %14s\n", "# step", "time (us)",
               "shared (B)", "heap (B)");
    TRY(print_row(report, "strata_init", seconds, before, after, 1));
    /* Connections belong to the process, and are not to count against the first teams. */
    TRY(strata_allreduce(report->world, report->data, report->data, LARGE_COUNT, STRATA_FLOAT32,
                         STRATA_SUM));
    for (enum way way = DUP; way < WAYS; way++)
        TRY(report_teams(report, names[way], way, 2));
    return report_teams(report, "dup + 4 MiB sum", DUP, LARGE_COUNT);
}

strata_status setup_report(strata_team *world, struct footprint before, double seconds, bool csv)
{
    struct footprint after = footprint_now();
    int *everyone = calloc(strata_team_size(world), sizeof *everyone);
    for (int r = 0; everyone && r < strata_team_size(world); r++)
        everyone[r] = r;
    struct report report = {world, 1, csv, everyone, calloc(LARGE_COUNT, sizeof(float))};
    strata_status status = report_all(&report, before, after, seconds);
    free(report.data);
    free(everyone);
    return status;
}
