/* In reproducible mode, nothing but the operands and their ranks decides the bits of a result. */
#include "support/unit.h"
#include "support/venue.h"

#include <math.h>
#include <string.h>

enum { RANKS = 6, MOST = 6000 };

static const strata_type types[] = {STRATA_FLOAT64, STRATA_FLOAT32, STRATA_BFLOAT16};
static const strata_collective reductions[] = {STRATA_REDUCE, STRATA_ALLREDUCE, STRATA_SCAN,
                                               STRATA_EXSCAN, STRATA_REDUCE_SCATTER};

/* A hash of each rank's results for each collective. */
struct outcome {
    uint64_t hashes[RANKS][COUNT_OF(reductions)];
};

/* Magnitudes differ widely, so that nearly every order of summation rounds differently. */
static void fill(void *data, strata_type type, int rank)
{
    struct dice dice = dice_for(rank, type);
    for (size_t i = 0; i < (size_t)RANKS * MOST; i++) {
        double value = ldexp((double)(int64_t)dice_word(&dice), dice_between(&dice, -66, -60));
        float single = (float)value;
        if (type == STRATA_FLOAT64)
            ((double *)data)[i] = value;
        else if (type == STRATA_FLOAT32)
            ((float *)data)[i] = single;
        else
            memcpy((uint16_t *)data + i, (char *)&single + 2, 2);
    }
}

static void hash_sums(struct rank *self)
{
    static double in[RANKS * MOST], out[MOST];
    strata_team *team;
    uint64_t *hashes = ((struct outcome *)self->shared)->hashes[self->rank];
    CHECK_OK(strata_team_dup(self->world, self->context, &team));
    for (size_t t = 0; t < COUNT_OF(types); t++) {
        fill(in, types[t], self->rank);
        for (size_t c = 0; c < COUNT_OF(reductions); c++)
            for (size_t count = 1; count <= MOST; count *= 17) {
                check_doing("%s of %zu", strata_collective_name(reductions[c]), count);
                memset(out, 0, sizeof out);
                CHECK_OK(strata_run(
                    team, &STRATA_CALL(reductions[c], in, out, count, types[t], STRATA_SUM, 4)));
                hashes[c] = hash_bytes(hashes[c], out, count * strata_type_size(types[t]));
            }
    }
}

static struct outcome outcome_of(struct job job)
{
    struct outcome outcome = {0};
    job.ranks = RANKS;
    job.shared = &outcome;
    job.shared_bytes = sizeof outcome;
    assert_true(job_succeeds(&job, hash_sums));
    return outcome;
}

static bool same(struct outcome a, struct outcome b) { return memcmp(&a, &b, sizeof a) == 0; }

#define REPRODUCIBLE(...) .settings = SETTINGS("REPRODUCIBLE=1", __VA_ARGS__)

TEST(test_same_bits_anywhere)
{
    struct venue shuffled;
    strata_team_options per_team = STRATA_TEAM_OPTIONS_INIT;
    per_team.settings = SETTINGS("REPRODUCIBLE=on");
    venue_map(&shuffled, "BACABA");
    const struct job jobs[] = {
        {REPRODUCIBLE("DEPTH=1")},
        {.context = &per_team},
        {REPRODUCIBLE("GROUP_LIMIT=2")},
        {REPRODUCIBLE("BANKS=1", "BUFFERS_PER_BANK=2", "BUFFER_SIZE=1024"), .layout = "2x3"},
        {REPRODUCIBLE("ALLREDUCE_ALGORITHM=direct", "REDUCE_ALGORITHM=direct"), .layout = "1+3+2"},
        {REPRODUCIBLE("ALLREDUCE_ALGORITHM=knomial:3", "REDUCE_ALGORITHM=nary:2"), .layout = "6x1"},
        {REPRODUCIBLE("ALLREDUCE_ALGORITHM=reduce_scatter_allgather"), .layout = "3x2"},
        {.context = &per_team, .placement = shuffled.job.placement},
    };
    struct outcome first = outcome_of(jobs[0]);
    for (size_t i = 1; i < COUNT_OF(jobs); i++)
        if (!same(outcome_of(jobs[i]), first))
            fail_msg("job %zu gave other bits than job 0", i);
}

/* This also shows that the operands can tell one order from another. */
TEST(test_default_mode_repeats_only_on_one_layout)
{
    struct outcome first = outcome_of((struct job){.layout = "2x3"});
    assert_true(same(outcome_of((struct job){.layout = "2x3"}), first));
    assert_false(same(outcome_of((struct job){.layout = "3x2"}), first));
}

TEST_MAIN(cmocka_unit_test(test_same_bits_anywhere),
          cmocka_unit_test(test_default_mode_repeats_only_on_one_layout))
