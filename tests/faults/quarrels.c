/* Seeded mismatches on data that tells the sides apart. A rank may finish such a call only with the
 * result that its own side's data gives. */
#include "fault.h"
#include "support/dice.h"
#include "support/trial.h"
#include "support/unit.h"

enum { QUARRELS = 40, MOST_COUNT = 30000 };
enum field { COLLECTIVE, COUNT, TYPE, OP, ROOT, FIELDS };

static const strata_collective collectives[] = {
    STRATA_BROADCAST, STRATA_REDUCE,  STRATA_ALLREDUCE, STRATA_SCAN,     STRATA_EXSCAN,
    STRATA_GATHER,    STRATA_SCATTER, STRATA_ALLGATHER, STRATA_ALLTOALL, STRATA_REDUCE_SCATTER};

static bool has_field(strata_collective collective, enum field field)
{
    bool rooted = collective == STRATA_BROADCAST || collective == STRATA_REDUCE ||
                  collective == STRATA_GATHER || collective == STRATA_SCATTER;
    return field == ROOT ? rooted : field != OP || collective_reduces(collective);
}

static size_t draw_count(struct dice *dice)
{
    return 1 + dice_below(dice, dice_one_in(dice, 3) ? MOST_COUNT : 8);
}

/* The sides differ in one field, and in their data. */
static void draw_sides(struct dice *dice, enum field field, int ranks, struct shape sides[2])
{
    struct shape ours = {.seed = dice_word(dice), .type = STRATA_INT64, .op = STRATA_SUM};
    do
        ours.collective = DICE_PICK(dice, collectives);
    while (!has_field(ours.collective, field));
    ours.count = draw_count(dice);
    ours.root = dice_between(dice, 0, ranks - 1);
    struct shape theirs = ours;
    theirs.seed = dice_word(dice);
    while (field == COLLECTIVE && theirs.collective == ours.collective)
        theirs.collective = DICE_PICK(dice, collectives);
    while (field == COUNT && theirs.count == ours.count)
        theirs.count = draw_count(dice);
    theirs.type = field == TYPE ? STRATA_UINT64 : ours.type;
    theirs.op = field == OP ? STRATA_MAX : ours.op;
    theirs.root = field == ROOT ? (ours.root + 1) % ranks : ours.root;
    sides[0] = ours;
    sides[1] = theirs;
}

struct quarrel {
    strata_team *team;
    struct trial *trial;
    strata_request *call, *barrier;
};

static struct quarrel pick_quarrel(const struct rank *self, int number)
{
    struct dice dice = dice_for((uint64_t)number, *(const uint64_t *)self->context);
    struct shape sides[2];
    draw_sides(&dice, (enum field)(number % FIELDS), self->ranks, sides);
    int dissenters = dice_between(&dice, 1, (1 << self->ranks) - 2);
    struct quarrel quarrel = {.team = dup_with(self->world, NULL)};
    quarrel.trial = trial_open(&sides[dissenters >> self->rank & 1], quarrel.team);
    return quarrel;
}

/* All at once, as each takes a while to be noticed. */
static void quarrel_in_many_teams(struct rank *self)
{
    _Atomic int *finished = self->shared;
    struct quarrel quarrels[QUARRELS];
    for (int i = 0; i < QUARRELS; i++)
        quarrels[i] = pick_quarrel(self, i);
    for (struct quarrel *quarrel = quarrels; quarrel < quarrels + QUARRELS; quarrel++) {
        CHECK_OK(trial_post(quarrel->trial, &quarrel->call));
        CHECK_OK(strata_post(quarrel->team, &STRATA_CALL(STRATA_BARRIER), &quarrel->barrier));
    }
    for (struct quarrel *quarrel = quarrels; quarrel < quarrels + QUARRELS; quarrel++) {
        strata_status status = strata_wait(quarrel->call);
        if (status == STRATA_OK) {
            trial_check(quarrel->trial);
            ++*finished;
        } else {
            CHECK_STATUS(status, STRATA_ERR_MISMATCH);
        }
        CHECK_STATUS(strata_wait(quarrel->barrier), STRATA_ERR_MISMATCH);
        CHECK_ERROR_SAYS("mismatch in call 1: ");
        trial_close(quarrel->trial);
    }
    CHECK_OK(sum_ranks(self->world, 1));
    CHECK(*finished > 0);
}

TEST(test_no_rank_takes_the_other_sides_data)
{
    static const char *const layouts[] = {"4", "4x1", "2+1+2"};
    for (uint64_t seed = 0; seed < COUNT_OF(layouts); seed++)
        RUN_JOB(quarrel_in_many_teams, .layout = layouts[seed], .context = &seed);
}

TEST_MAIN(cmocka_unit_test(test_no_rank_takes_the_other_sides_data))
