/* A cache never changes an answer. One team makes good calls and refused ones, among ops and teams
 * that come and go. Each call must end as the same call does on a team that has made no other. The
 * calls are drawn from few, so that most find something cached. */
#include "base/collective.h"
#include "support/dice.h"
#include "support/job.h"
#include "support/unit.h"

#include <stdio.h>
#include <string.h>

enum { STEPS = 800, MOST_RANKS = 4, MOST_COUNT = 300, HALF = MOST_RANKS * MOST_COUNT + 2 };

enum buffers { APART, IN_PLACE, OUT_IN_PLACE, SAME, OVERLAP, NO_IN, NO_OUT };

struct draw {
    strata_call call;
    enum buffers buffers;
    size_t counts[MOST_RANKS];
    bool posted;
};

struct outcome {
    strata_status status;
    char error[400];
    uint32_t memory[2 * HALF];
};

static void combine(const void *left, void *right, size_t count, strata_type type, void *context)
{
    (void)type;
    for (size_t i = 0; i < count; i++)
        ((uint32_t *)right)[i] += ((const uint32_t *)left)[i] + (uint32_t)(uintptr_t)context;
}

static void draw_call(struct dice *dice, strata_op user, struct draw *draw)
{
    static const strata_collective collectives[] = {
        STRATA_ALLTOALL, STRATA_ALLTOALL,  STRATA_ALLREDUCE,      STRATA_ALLREDUCE,
        STRATA_REDUCE,   STRATA_BROADCAST, STRATA_SCAN,           STRATA_GATHER,
        STRATA_SCATTER,  STRATA_ALLGATHER, STRATA_REDUCE_SCATTER, STRATA_ALLGATHERV,
        STRATA_GATHERV,  STRATA_ALLTOALLV, STRATA_REDUCE_SCATTERV};
    static const enum buffers buffers[] = {APART, APART,        APART,   IN_PLACE, IN_PLACE,
                                           SAME,  OUT_IN_PLACE, OVERLAP, NO_IN,    NO_OUT};
    static const size_t counts[] = {1, 1, MOST_COUNT, 0};
    strata_op ops[] = {STRATA_SUM, STRATA_SUM, user, user, STRATA_MINLOC};
    draw->call = STRATA_CALL(DICE_PICK(dice, collectives), .type = STRATA_UINT32);
    draw->call.count = DICE_PICK(dice, counts);
    draw->call.op = DICE_PICK(dice, ops);
    draw->call.root = dice_one_in(dice, 12) ? MOST_RANKS : 1;
    draw->call.in_counts = draw->call.out_counts = draw->counts;
    for (int rank = 0; rank < MOST_RANKS; rank++)
        draw->counts[rank] = draw->call.count;
    /* The blocks of an uneven call may interleave, so nothing refuses those that overlap. */
    bool uneven = collective_traits[draw->call.collective].uneven;
    do
        draw->buffers = DICE_PICK(dice, buffers);
    while (uneven && (draw->buffers == OVERLAP || draw->buffers == SAME));
    draw->posted = dice_one_in(dice, 3);
}

static strata_call call_on(const struct draw *draw, int rank, uint32_t *memory)
{
    strata_call call = draw->call;
    uint32_t *out = memory + HALF;
    const void *ins[] = {memory, STRATA_IN_PLACE, memory, out, out - 1, NULL, memory};
    for (uint32_t i = 0; i < 2 * HALF; i++)
        memory[i] = i * 7 + (uint32_t)rank * 100003;
    call.in = ins[draw->buffers];
    call.out = draw->buffers == NO_OUT         ? NULL
               : draw->buffers == OUT_IN_PLACE ? STRATA_IN_PLACE
                                               : out;
    return call;
}

static void make_call(strata_team *team, const struct draw *draw, struct outcome *outcome)
{
    strata_call call = call_on(draw, strata_team_rank(team), outcome->memory);
    strata_request *request = NULL;
    outcome->status = draw->posted ? strata_post(team, &call, &request) : strata_run(team, &call);
    snprintf(outcome->error, sizeof outcome->error, "%s",
             outcome->status ? strata_last_error() : "");
    CHECK_OK(strata_request_free(request));
}

/* Teams with the same settings would share their plans. */
static strata_team *fresh_team(strata_team *world, uint64_t tag)
{
    char own[48];
    strata_team *team;
    snprintf(own, sizeof own, "WARN_AFTER=%ds", 1000 + (int)tag);
    strata_team_options options = {sizeof options, SETTINGS(own)};
    CHECK_OK(strata_team_derive(world, NULL, 0, tag, &options, &team));
    return team;
}

/* If any rank would refuse the call, only those make it, as the others would wait. */
static bool takes_part(strata_team *world, const struct draw *draw, uint64_t tag, int *refusals)
{
    static uint32_t memory[2 * HALF];
    strata_team *team = fresh_team(world, tag);
    strata_call call = call_on(draw, strata_team_rank(world), memory);
    strata_request *request;
    int refuses = strata_prepare(team, &call, &request) != STRATA_OK, any;
    CHECK_OK(strata_team_free(team));
    CHECK_OK(strata_allreduce(world, &refuses, &any, 1, STRATA_INT32, STRATA_MAX));
    *refusals += any;
    return refuses || !any;
}

static void compare_with_fresh_teams(struct rank *self)
{
    static struct outcome got, want;
    struct dice dice = dice_for(*(uint64_t *)self->context, 0);
    strata_team *used = NULL;
    strata_op user = 0;
    bool user_is_live = false;
    int refusals = 0;
    for (uint64_t step = 0; step < STEPS; step++) {
        struct draw draw;
        if (!used || dice_one_in(&dice, 200)) {
            CHECK_OK(strata_team_free(used));
            CHECK_OK(strata_team_derive(self->world, NULL, 0, 3 * step, NULL, &used));
        }
        if (user_is_live && dice_one_in(&dice, 20)) {
            CHECK_OK(strata_op_free(user));
            user_is_live = false;
        }
        if (!user_is_live && (!user || dice_one_in(&dice, 3))) {
            CHECK_OK(
                strata_op_create(combine, (void *)(uintptr_t)step, dice_one_in(&dice, 2), &user));
            user_is_live = true;
        }
        draw_call(&dice, user, &draw);
        check_doing("step %d: %s of %zu, buffers %d", (int)step,
                    strata_collective_name(draw.call.collective), draw.call.count, draw.buffers);
        strata_team *fresh = fresh_team(self->world, 3 * step + 1);
        if (takes_part(self->world, &draw, 3 * step + 2, &refusals)) {
            make_call(used, &draw, &got);
            make_call(fresh, &draw, &want);
            CHECK_STATUS(got.status, want.status);
            CHECK(strcmp(got.error, want.error) == 0);
            CHECK(memcmp(got.memory, want.memory, sizeof got.memory) == 0);
        }
        CHECK_OK(strata_team_free(fresh));
    }
    CHECK(refusals > STEPS / 10 && refusals < STEPS * 2 / 3);
    if (user_is_live)
        CHECK_OK(strata_op_free(user));
}

TEST(test_a_used_team_answers_as_a_fresh_one)
{
    static const char *const layouts[] = {"1x2", "2x1", "2x2", "3x1"};
    for (uint64_t seed = 0; seed < COUNT_OF(layouts); seed++)
        RUN_JOB(compare_with_fresh_teams, .layout = layouts[seed], .context = &seed);
}

/* Far more ops than any table of handles has room for, so that a handle comes round again. */
static void reuse_handles(struct rank *self)
{
    for (uintptr_t round = 0; round < 70000; round++) {
        strata_op op;
        uint32_t value = 5;
        CHECK_OK(strata_op_create(combine, (void *)round, true, &op));
        CHECK_OK(strata_allreduce(self->world, &value, &value, 1, STRATA_UINT32, op));
        CHECK_EQUAL(value, 10 + round);
        CHECK_OK(strata_op_free(op));
    }
}

TEST(test_a_freed_op_never_runs) { RUN_JOB(reuse_handles, .ranks = 2); }

TEST_MAIN(cmocka_unit_test(test_a_used_team_answers_as_a_fresh_one),
          cmocka_unit_test(test_a_freed_op_never_runs))
