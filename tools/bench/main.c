/* strata-bench: a table of times for each collective. */
#include "base/status.h"
#include "base/util.h"
#include "common/tool.h"
#include "options.h"
#include "setup.h"

#include <math.h>

enum { COLUMN = 18 };

struct bench {
    const struct options *options;
    struct measurement measurement;
    struct contender contenders[FORMS + 1]; /* the chosen forms, then reproducible mode */
    int count;
    bool prints;
    double work_rate;
    long checked, wrong;
};

static void print_heading(const struct bench *bench, const char *name, const char *unit,
                          const char *csv_unit)
{
    char text[64];
    snprintf(text, sizeof text, "%s%s", name, bench->options->csv ? csv_unit : unit);
    printf(bench->options->csv ? ",%*s" : "%*s", bench->options->csv ? 0 : COLUMN, text);
}

static void print_headings(const struct bench *bench)
{
    const struct options *options = bench->options;
    printf(options->csv ? "collective,bytes" : "#    bytes");
    for (int form = 0; form < FORMS; form++)
        if (options->forms[form])
            print_heading(bench, form_names[form].name, " (us)", "_us");
    if (options->reproducible) {
        print_heading(bench, "reproducible", " (us)", "_us");
        print_heading(bench, "reproducible", " (x)", "_ratio");
    }
    if (options->overlap)
        print_heading(bench, "overlap", " (%)", "_percent");
    if (options->check)
        printf(options->csv ? ",check" : "  check");
    puts(options->csv ? ",algorithm" : "  algorithm");
}

static void print_figure(const struct bench *bench, bool known, int decimals, double figure)
{
    if (bench->options->csv)
        putchar(',');
    if (known)
        printf("%*.*f", bench->options->csv ? 0 : COLUMN, decimals, figure);
    else if (!bench->options->csv)
        printf("%*s", COLUMN, "-");
}

static void print_row(const struct bench *bench, struct cell cell, double overlap, bool right)
{
    const struct options *options = bench->options;
    const struct contender *first = bench->contenders, *last = first + bench->count - 1;
    if (options->csv)
        printf("%s,%zu", strata_collective_name(cell.collective), cell.bytes);
    else
        printf("%10zu", cell.bytes);
    for (const struct contender *contender = first; contender <= last; contender++)
        print_figure(bench, contender->supported, 3, contender->seconds * 1e6);
    if (options->reproducible)
        print_figure(bench, first->supported && last->supported, 2, last->ratio);
    if (options->overlap)
        print_figure(bench, first->supported, 0, overlap * 100);
    if (options->check)
        printf(options->csv ? ",%s" : "  %-5s", !right ? "WRONG" : first->supported ? "ok" : "-");
    printf(options->csv ? ",%s\n" : "  %s\n", first->supported ? first->algorithm : "unsupported");
    fflush(stdout);
}

/* Computes, with no call into Strata, for as long as the call takes, and sees what is saved. */
static strata_status measure_overlap(const struct bench *bench, struct cell cell, double *overlap,
                                     bool *right)
{
    strata_team *team = bench->contenders[0].team;
    long work = (long)(bench->contenders[0].seconds * bench->work_rate) + 1;
    struct contender sides[] = {{.team = team, .form = FORM_NONBLOCKING},
                                {.team = team, .form = FORM_NO_CALL, .work = work},
                                {.team = team, .form = FORM_NONBLOCKING, .work = work}};
    TRY(measure(&bench->measurement, cell, sides, COUNT_OF(sides)));
    double saved = 1 + sides[1].ratio - sides[2].ratio;
    *overlap = fmax(0, fmin(1, saved / fmin(1, sides[1].ratio)));
    *right = sides[0].right && sides[2].right;
    return STRATA_OK;
}

static strata_status run_cell(struct bench *bench, struct cell cell)
{
    double overlap = 0;
    bool right = true;
    TRY(measure(&bench->measurement, cell, bench->contenders, bench->count));
    if (bench->options->overlap && bench->contenders[0].supported)
        TRY(measure_overlap(bench, cell, &overlap, &right));
    for (int i = 0; i < bench->count; i++)
        right &= bench->contenders[i].right;
    bench->checked += bench->contenders[0].supported;
    bench->wrong += !right;
    if (bench->prints)
        print_row(bench, cell, overlap, right);
    return STRATA_OK;
}

static strata_status run_collective(struct bench *bench, strata_collective collective)
{
    const struct options *options = bench->options;
    struct cell cell = {collective, collective == STRATA_BARRIER ? 0 : options->min_bytes,
                        options->unknown_root};
    if (bench->prints && !options->csv) {
        printf("\n# %s\n", strata_collective_name(collective));
        print_headings(bench);
    }
    size_t last = round_down(options->max_bytes, sizeof(float));
    for (;;) {
        TRY(run_cell(bench, cell));
        if (cell.bytes == 0 || cell.bytes == last)
            return STRATA_OK;
        cell.bytes = cell.bytes > last / options->step ? last : cell.bytes * options->step;
    }
}

static strata_status choose_contenders(struct bench *bench, strata_team *world)
{
    const struct options *options = bench->options;
    /* The world may have been told to use an algorithm that cannot collect the times. */
    strata_team_options control = STRATA_TEAM_OPTIONS_INIT, reproducible = STRATA_TEAM_OPTIONS_INIT;
    control.settings =
        (const char *const[]){"BARRIER_ALGORITHM=auto", "ALLREDUCE_ALGORITHM=auto", NULL};
    bench->measurement = (struct measurement){NULL, options->seconds, options->check};
    TRY(strata_team_dup(world, &control, &bench->measurement.control));
    for (enum form form = FORM_BLOCKING; form <= FORM_PERSISTENT; form++)
        if (options->forms[form])
            bench->contenders[bench->count++] = (struct contender){.team = world, .form = form};
    if (options->reproducible) {
        reproducible.settings = (const char *const[]){"REPRODUCIBLE=on", NULL};
        bench->contenders[bench->count] = bench->contenders[0];
        TRY(strata_team_dup(world, &reproducible, &bench->contenders[bench->count++].team));
    }
    bench->work_rate = options->overlap ? measure_work_rate() : 0;
    return STRATA_OK;
}

static strata_status run_collectives(struct bench *bench, strata_team *world)
{
    const struct options *options = bench->options;
    TRY(choose_contenders(bench, world));
    if (bench->prints && options->csv)
        print_headings(bench);
    for (int i = 0; i < options->collective_count; i++)
        TRY(run_collective(bench, options->collectives[i]));
    if (bench->prints && options->check && !options->csv)
        printf("\n# checked %ld rows: %ld wrong\n", bench->checked, bench->wrong);
    return STRATA_OK;
}

int main(int argc, char **argv)
{
    struct options options;
    options_read(argc, argv, &options);

    static strata_team *world; /* reachable at an early exit, for a leak checker */
    struct footprint before = footprint_now();
    double start = seconds_now();
    check(strata_init(NULL, &world));
    double start_up = seconds_now() - start;

    struct bench bench = {.options = &options, .prints = strata_team_rank(world) == 0};
    int ranks = strata_team_size(world), nodes = strata_team_nodes(world);
    if (bench.prints && !options.csv)
        printf("# Strata %s: %d rank%s on %d node%s\n", strata_version(), ranks,
               ranks == 1 ? "" : "s", nodes, nodes == 1 ? "" : "s");
    check(options.setup ? setup_report(world, before, start_up, options.csv)
                        : run_collectives(&bench, world));
    finish_output();
    check(strata_finalize(world));
    return bench.wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
