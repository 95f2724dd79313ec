#include "search.h"

#include "base/status.h"
#include "base/util.h"
#include "bench/measure.h"
#include "candidate.h"
#include "ml/plan/shape.h"
#include "ml/team/team.h"

#include <math.h>
#include <string.h>

enum {
    FIRST_BAND_BYTES = 64,
    BAND_FACTOR = 4,
    MOST_BUFFER_BYTES = 256 << 20, /* of a buffer with a block for every rank */
    RECHECK_EFFORT = 2,            /* a second look takes this many times as long as the first */
    SPARE_RACES = 4 + 3 * RECHECK_EFFORT /* for fragment sizes, and for the second looks */
};

#define CLEAR_SPEEDUP 1.05
#define SHORTEST_TURN 0.0005
#define LONGEST_TURN 0.1

struct band {
    enum family family;
    size_t least, most;
    double speedup; /* 0 if the default stays */
    struct candidate winner;
};

struct searcher {
    strata_team *world;
    const struct search_request *request;
    double start;
    double elapsed;             /* as all ranks have agreed */
    double race_cost[FAMILIES]; /* what the next race is expected to take */
    double turn;                /* the seconds that each side of a race gets */
    bool cut_short;             /* a race of this band did not fit into the time left */
};

/* ---- Races -------------------------------------------------------------------------------- */

struct outcome {
    double speedup; /* 0 if there was no race */
    bool clear;     /* by a margin, and in all batches but one */
};

static strata_status read_clock(struct searcher *searcher)
{
    searcher->elapsed = seconds_now() - searcher->start;
    return measure_largest(searcher->world, &searcher->elapsed);
}

static struct outcome judge(const struct contender *usual, const struct contender *rival)
{
    if (!usual->supported || !rival->supported || rival->ratio <= 0)
        return (struct outcome){0};
    int losses = 0;
    for (int batch = 0; batch < MEASURE_BATCHES; batch++)
        losses += rival->batches[batch] >= usual->batches[batch];
    return (struct outcome){1 / rival->ratio, 1 / rival->ratio >= CLEAR_SPEEDUP && losses <= 1};
}

/* Both sides get new teams each time: where a team's memory happens to lie can be worth more than
 * its algorithm, and such luck must not win every race. */
static strata_status race(struct searcher *searcher, enum family family, struct candidate rival,
                          size_t bytes, int effort, struct outcome *outcome)
{
    *outcome = (struct outcome){0};
    double before = searcher->elapsed;
    if (before + searcher->race_cost[family] > searcher->request->seconds) {
        searcher->cut_short = true;
        return STRATA_OK;
    }
    struct contender sides[2] = {{0}};
    TRY(candidate_team(searcher->world, family, (struct candidate){0}, &sides[0].team));
    TRY(candidate_team(searcher->world, family, rival, &sides[1].team));
    struct measurement measurement = {searcher->world, searcher->turn * effort, false};
    struct cell cell = {.collective = family_collective(family), .bytes = bytes};
    TRY(measure(&measurement, cell, sides, COUNT_OF(sides)));
    *outcome = judge(&sides[0], &sides[1]);
    TRY(strata_team_free(sides[0].team));
    TRY(strata_team_free(sides[1].team));
    TRY(read_clock(searcher));
    searcher->race_cost[family] = (searcher->elapsed - before) / effort;
    return STRATA_OK;
}

/* ---- One band ----------------------------------------------------------------------------- */

/* Races the candidates from `first` on, and keeps the fastest as the band's winner. */
static strata_status screen(struct searcher *searcher, const struct candidates *candidates,
                            int first, struct band *band)
{
    for (int i = first; i < candidates->count; i++) {
        struct outcome outcome;
        TRY(race(searcher, band->family, candidates->list[i], candidates->bytes, 1, &outcome));
        if (outcome.speedup >= CLEAR_SPEEDUP && outcome.speedup > band->speedup) {
            band->speedup = outcome.speedup;
            band->winner = candidates->list[i];
        }
    }
    return STRATA_OK;
}

static size_t whole_floats(size_t bytes) { return round_down(bytes, sizeof(float)); }

static size_t smallest_size(const struct band *band)
{
    return band->most ? round_up(max_size(band->least, 1), sizeof(float)) : 0;
}

static size_t middle_size(const struct band *band)
{
    return max_size(smallest_size(band), whole_floats(band->most / 2));
}

/* The best of many looks good by chance, so only these later races count. */
static strata_status recheck(struct searcher *searcher, struct band *band)
{
    size_t sizes[] = {middle_size(band), smallest_size(band), band->most};
    for (size_t i = 0; i < COUNT_OF(sizes) && band->speedup > 0; i++) {
        struct outcome outcome;
        TRY(race(searcher, band->family, band->winner, sizes[i], RECHECK_EFFORT, &outcome));
        double least = i == 0 ? outcome.speedup : fmin(band->speedup, outcome.speedup);
        band->speedup = outcome.clear ? least : 0;
    }
    return STRATA_OK;
}

static strata_status tune_band(struct searcher *searcher, struct band *band, int bands_left)
{
    searcher->race_cost[band->family] *= BAND_FACTOR;
    searcher->cut_short =
        searcher->elapsed + searcher->race_cost[band->family] > searcher->request->seconds;
    if (searcher->cut_short)
        return STRATA_OK;
    struct candidates candidates = {
        .world = searcher->world, .family = band->family, .bytes = middle_size(band)};
    TRY(candidates_add_algorithms(&candidates));
    double share = (searcher->request->seconds - searcher->elapsed) / bands_left;
    searcher->turn =
        fmin(LONGEST_TURN, fmax(SHORTEST_TURN, share / 2 / (candidates.count + SPARE_RACES)));

    TRY(screen(searcher, &candidates, 1, band));
    int algorithms = candidates.count;
    TRY(candidates_add_fragments(&candidates, band->winner.choice));
    TRY(screen(searcher, &candidates, algorithms, band));
    TRY(recheck(searcher, band));
    return read_clock(searcher);
}

/* ---- All bands ---------------------------------------------------------------------------- */

/* Small sizes come first, so that a short budget is not spent on a few large ones. */
static int list_bands(const struct search_request *request, int ranks, struct band *bands)
{
    int count = 0;
    if (request->families[FAMILY_BARRIER])
        bands[count++] = (struct band){.family = FAMILY_BARRIER};
    size_t least = 0;
    for (int step = 0; step < SEARCH_MOST_BANDS; step++) {
        size_t most = min_size(least ? (least - 1) * BAND_FACTOR : FIRST_BAND_BYTES,
                               whole_floats(request->max_bytes));
        for (enum family family = FAMILY_BROADCAST; family < FAMILIES && least <= most; family++) {
            bool has_blocks = family_traits[family].in_blocks || family_traits[family].out_blocks;
            if (request->families[family] &&
                !(has_blocks && most > MOST_BUFFER_BYTES / (size_t)ranks))
                bands[count++] = (struct band){.family = family, .least = least, .most = most};
        }
        least = most + 1;
    }
    return count;
}

static void show_band(const struct searcher *searcher, const struct band *band, int done, int total)
{
    FILE *progress = searcher->request->progress;
    if (!progress)
        return;
    char text[CANDIDATE_TEXT_BYTES];
    fprintf(progress, "[%2d/%d %4.0fs] %-14s %5s %-5s  ", done, total, searcher->elapsed,
            family_name(band->family), band->most ? "up to" : "",
            band->most ? text_from_size(band->most, text) : "");
    if (band->speedup > 0)
        fprintf(progress, "%s: %.2f times as fast\n", candidate_describe(band->winner, text),
                band->speedup);
    else
        fputs("default\n", progress);
    fflush(progress);
}

/* Neighbouring bands with one winner make one rule. */
static void add_finding(struct search_result *result, const struct band *band)
{
    size_t nodes = (size_t)result->nodes;
    size_t ranks_per_node = (size_t)result->ranks_per_node;
    struct finding finding = {{.family = band->family,
                               .bytes = {band->least, band->most},
                               .nodes = {nodes, nodes},
                               .ranks_per_node = {ranks_per_node, ranks_per_node},
                               .choice = band->winner.choice,
                               .fragment = band->winner.fragment},
                              band->speedup};
    struct finding *last = &result->findings[max_int(result->finding_count - 1, 0)];
    if (result->finding_count > 0 && last->rule.family == band->family &&
        last->rule.bytes.most + 1 == band->least && last->rule.fragment == band->winner.fragment &&
        memcmp(&last->rule.choice, &band->winner.choice, sizeof last->rule.choice) == 0) {
        last->rule.bytes.most = band->most;
        last->speedup = fmin(last->speedup, band->speedup);
    } else {
        result->findings[result->finding_count++] = finding;
    }
}

strata_status search(strata_team *world, const struct search_request *request,
                     struct search_result *result)
{
    struct band bands[FAMILIES * SEARCH_MOST_BANDS];
    *result =
        (struct search_result){.bands = list_bands(request, strata_team_size(world), bands),
                               .nodes = strata_team_nodes(world),
                               .ranks_per_node = world->exec.group->topology.tree.largest_node};
    struct searcher searcher = {.world = world, .request = request, .start = seconds_now()};
    for (int i = 0; i < result->bands; i++) {
        TRY(tune_band(&searcher, &bands[i], result->bands - i));
        if (searcher.cut_short && bands[i].speedup == 0)
            result->bands_skipped++;
        else
            show_band(&searcher, &bands[i], i + 1, result->bands);
    }
    for (enum family family = 0; family < FAMILIES; family++)
        for (int i = 0; i < result->bands; i++)
            if (bands[i].family == family && bands[i].speedup > 0)
                add_finding(result, &bands[i]);
    return STRATA_OK;
}
