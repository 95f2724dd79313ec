/* strata-tune's search on real teams, with scripted times in place of measured ones. */
#include "bench/measure.h"
#include "support/job.h"
#include "support/unit.h"
#include "tune/output.h"

#include <stdlib.h>
#include <string.h>

/* The time of a batch on a team with these settings. The default takes 1. */
typedef double script_fn(const char *algorithm, const char *fragment, size_t bytes, int batch);

static script_fn *script;
static int races;

strata_status measure_largest(strata_team *team, double *value)
{
    return strata_allreduce(team, STRATA_IN_PLACE, value, 1, STRATA_FLOAT64, STRATA_MAX);
}

strata_status measure(const struct measurement *measurement, struct cell cell,
                      struct contender *contenders, int count)
{
    (void)measurement;
    CHECK_EQUAL(cell.collective, STRATA_ALLREDUCE);
    CHECK_EQUAL(cell.bytes % sizeof(float), 0);
    races++;
    for (int i = 0; i < count; i++) {
        struct contender *side = &contenders[i];
        char algorithm[ALGORITHM_TEXT_BYTES];
        char fragment[TEXT_NUMBER_BYTES];
        CHECK_OK(
            strata_team_setting(side->team, "ALLREDUCE_ALGORITHM", algorithm, sizeof algorithm));
        CHECK_OK(strata_team_setting(side->team, "FRAGMENT", fragment, sizeof fragment));
        for (int batch = 0; batch < MEASURE_BATCHES; batch++)
            side->batches[batch] = i ? script(algorithm, fragment, cell.bytes, batch) : 1;
        side->supported = true;
        side->ratio = side->batches[MEASURE_BATCHES / 2];
    }
    return STRATA_OK;
}

static struct search_result result;

static void run_search(const struct rank *self, script_fn *times, size_t max_bytes, double seconds)
{
    script = times;
    races = 0;
    struct search_request request = {
        .families = {[FAMILY_ALLREDUCE] = true}, .max_bytes = max_bytes, .seconds = seconds};
    CHECK_OK(search(self->world, &request, &result));
}

static double scattering_wins_to_2k(const char *algorithm, const char *fragment, size_t bytes,
                                    int batch)
{
    (void)fragment;
    (void)batch;
    return strcmp(algorithm, "reduce_scatter_allgather") == 0 && bytes > 64 && bytes <= 2048 ? 0.5
                                                                                             : 1.2;
}

/* It wins up to the middle of the band from 1K to 4K, which is not enough for that band. */
static void find_winner(struct rank *self)
{
    run_search(self, scattering_wins_to_2k, 4096, 1000);
    CHECK_EQUAL(result.bands, 4);
    CHECK_EQUAL(result.finding_count, 1);
    CHECK(result.findings[0].speedup == 2);

    char path[] = "/tmp/strata-tune-XXXXXX/rules.ini";
    char *slash = strrchr(path, '/');
    *slash = '\0';
    CHECK(mkdtemp(path));
    *slash = '/';
    CHECK_OK(output_write(path, &result));
    struct rule_set set;
    CHECK_OK(rules_load(path, &set));
    CHECK(remove(path) == 0);
    *slash = '\0';
    CHECK(remove(path) == 0);
    char *meaning = rules_shared_text(&set);
    if (strcmp(meaning, "tuning rule 1: collective = allreduce; bytes = 65-1K; nodes = 3; "
                        "ranks_per_node = 1; algorithm = reduce_scatter_allgather\n") != 0)
        CHECK_FAIL("the file means: %s", meaning);
    free(meaning);
    rules_free(&set);
}

TEST(a_rule_covers_only_the_sizes_where_it_won) { RUN_JOB(find_winner, .layout = "3x1"); }

static double small_fragments_win(const char *algorithm, const char *fragment, size_t bytes,
                                  int batch)
{
    (void)algorithm;
    (void)bytes;
    (void)batch;
    return strcmp(fragment, "4K") == 0 ? 0.8 : 1;
}

static void find_fragment(struct rank *self)
{
    run_search(self, small_fragments_win, 64 << 10, 1000);
    CHECK_EQUAL(result.finding_count, 1);
    CHECK_EQUAL(result.findings[0].rule.choice.algorithm, ALGORITHM_AUTO);
    CHECK_EQUAL(result.findings[0].rule.fragment, 4096);
    CHECK_EQUAL(result.findings[0].rule.bytes.least, 4097);
    CHECK_EQUAL(result.findings[0].rule.bytes.most, 64 << 10);
}

TEST(a_fragment_size_can_win_alone) { RUN_JOB(find_fragment, .ranks = 2); }

/* By size: a slim lead, a lead that two batches deny, and one that never comes again. */
static double noise(const char *algorithm, const char *fragment, size_t bytes, int batch)
{
    static int first_large_race;
    (void)algorithm;
    (void)fragment;
    if (bytes <= 64)
        return 0.97;
    if (bytes <= 256)
        return batch < 2 ? 1.1 : 0.5;
    if (!first_large_race)
        first_large_race = races;
    return races == first_large_race ? 0.5 : 1;
}

static void find_nothing(struct rank *self)
{
    run_search(self, noise, 1024, 1000);
    CHECK(races > 3);
    CHECK_EQUAL(result.finding_count, 0);
    CHECK_EQUAL(result.bands_skipped, 0);
}

TEST(noise_makes_no_rule) { RUN_JOB(find_nothing, .layout = "3x1"); }

static void run_out_of_time(struct rank *self)
{
    run_search(self, scattering_wins_to_2k, 4096, 1e-9);
    CHECK(races <= 1);
    CHECK_EQUAL(result.finding_count, 0);
    CHECK(result.bands_skipped >= result.bands - 1);
}

TEST(the_budget_ends_the_search) { RUN_JOB(run_out_of_time, .layout = "3x1"); }

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_rule_covers_only_the_sizes_where_it_won),
        cmocka_unit_test(a_fragment_size_can_win_alone),
        cmocka_unit_test(noise_makes_no_rule),
        cmocka_unit_test(the_budget_ends_the_search),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
