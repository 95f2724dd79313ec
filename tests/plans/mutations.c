/* The checker is only worth what it catches: each of these breaks a right plan in one way. */
#include "scenario.h"

#include <string.h>

/* Returns false, having changed nothing, if the step is not of its kind. */
typedef bool mutation_fn(struct plan *plan, struct step *step);

static bool remove_if(struct plan *plan, struct step *step, enum step_kind kind)
{
    if (step->kind != kind)
        return false;
    memmove(step, step + 1, (size_t)(plan->steps + --plan->step_count - step) * sizeof *step);
    return true;
}

static bool swap_if(struct plan *plan, struct step *step, enum step_kind first, enum step_kind next)
{
    if (step + 1 == plan->steps + plan->step_count || step[0].kind != first || step[1].kind != next)
        return false;
    struct step held = step[0];
    step[0] = step[1];
    step[1] = held;
    return true;
}

#define DROP(name, kind)                                                                           \
    static bool name(struct plan *plan, struct step *step) { return remove_if(plan, step, kind); }

DROP(drop_copy, STEP_COPY)
DROP(drop_reduce, STEP_REDUCE)
DROP(drop_divide, STEP_DIVIDE)
DROP(drop_publish, STEP_PUBLISH)
DROP(drop_await, STEP_AWAIT)
DROP(drop_send, STEP_SEND)
DROP(drop_receive, STEP_RECEIVE)
DROP(drop_wait, STEP_WAIT)

static bool publish_early(struct plan *plan, struct step *step)
{
    return step->to.space == SPACE_SLOT && swap_if(plan, step, STEP_COPY, STEP_PUBLISH);
}

static bool reduce_early(struct plan *plan, struct step *step)
{
    return swap_if(plan, step, STEP_WAIT, STEP_REDUCE);
}

#define CHANGE(name, condition, change)                                                            \
    static bool name(struct plan *plan __attribute__((unused)), struct step *step)                 \
    {                                                                                              \
        return (condition) && ((change), true);                                                    \
    }
#define IS(name) (step->kind == STEP_##name)
#define OPERAND(index) plan->operands[step->first_operand + (index)]

static void swap_operands(struct plan *plan, const struct step *step)
{
    struct span held = OPERAND(0);
    OPERAND(0) = OPERAND(1);
    OPERAND(1) = held;
}

/* Receive, send and wait become send, wait and receive: safe only if sends are buffered. */
static bool send_first(struct plan *plan, struct step *step)
{
    if (!IS(RECEIVE) || plan->step_count != 4 || step != plan->steps + 1)
        return false;
    struct step receive = step[0];
    struct step send = step[1];
    struct step wait = step[2];
    struct step rest[] = {send, wait, receive, wait};
    memcpy(plan->steps, rest, sizeof rest);
    plan->step_count = 4;
    return true;
}

CHANGE(shorten_send, IS(SEND), step->bytes -= 8)
CHANGE(change_channel, IS(SEND), step->channel += 100)
CHANGE(shorten_copy, IS(COPY) && step->to.space == SPACE_OUT, step->bytes -= 1)
CHANGE(shift_target, IS(COPY) && step->to.space == SPACE_OUT, step->to.offset += 8)
CHANGE(shift_source, IS(COPY) && step->to.space == SPACE_OUT, step->from.offset += 8)
CHANGE(write_input, IS(COPY), step->to.space = SPACE_IN)
CHANGE(overrun_slot, IS(COPY) && step->to.space == SPACE_SLOT, step->to.offset += KIB(60))
CHANGE(lose_scratch, IS(RECEIVE) && step->to.space == SPACE_SCRATCH, plan->scratch_bytes = 0)
CHANGE(split_element, IS(REDUCE), step->bytes -= 4)
CHANGE(lose_operand, IS(REDUCE) && step->count > 1, step->count--)
CHANGE(repeat_operand, IS(REDUCE) && step->count > 1, OPERAND(0) = OPERAND(1))
CHANGE(reorder_operands, IS(REDUCE) && step->count > 1, swap_operands(plan, step))
CHANGE(await_too_little, IS(AWAIT) && step->stage == 3, step->stage = 1)
CHANGE(repeat_stage, IS(PUBLISH) && step->stage > 1, step->stage = 1)
CHANGE(forget_reader, IS(PUBLISH) && step > plan->steps, plan->reader_count--)
CHANGE(overwrite_slot, IS(COPY) && step->to.space == SPACE_OUT && step->from.space == SPACE_SLOT,
       step->to = span_slot(plan->readers[0] ^ 1))
CHANGE(write_other_block, IS(COPY) && step->to.space == SPACE_SLOT, step->to = span_out())
CHANGE(stray_into_next_fragment, IS(COPY) && step->to.space == SPACE_OUT, step->to.offset += 64)

struct mutant {
    const char *name;
    mutation_fn *mutate;
    const char *layout;
    struct scenario scenario;
    const char *message; /* what must be said, if only one thing can be */
    bool everywhere;     /* all ranks are changed at once */
    const char *settings;
};

#define MUTANT(function, ...)                                                                      \
    {                                                                                              \
        .name = #function, .mutate = function, __VA_ARGS__                                         \
    }
#define CALL(which, algorithm, ...)                                                                \
    {                                                                                              \
        .family = FAMILY_##which, .forced = {ALGORITHM_##algorithm, 2}, .count = __VA_ARGS__       \
    }

static const struct mutant mutants[] = {
    MUTANT(drop_copy, "3x2x2", CALL(ALLREDUCE, KNOMIAL, 2000)),
    MUTANT(drop_copy, "3+2+1", CALL(ALLTOALL, BRUCK, 3)),
    MUTANT(drop_copy, "3+2+1", CALL(GATHER, KNOMIAL, 3, .root = 4)),
    MUTANT(drop_reduce, "3x2x2", CALL(ALLREDUCE, REDUCE_SCATTER_ALLGATHER, 2000)),
    MUTANT(drop_reduce, "1x12", CALL(SCAN, RECURSIVE_DOUBLING, 3)),
    MUTANT(drop_divide, "2x2", CALL(REDUCE_SCATTER, KNOMIAL, 3, .averages = true)),
    MUTANT(drop_publish, "2x2x2", CALL(BROADCAST, KNOMIAL, 3, .root = 3), "deadlock"),
    MUTANT(drop_await, "2x2x2", CALL(ALLREDUCE, KNOMIAL, 3), "data race"),
    MUTANT(drop_await, "3x2x2", CALL(BARRIER, KNOMIAL, 0), "can leave the barrier"),
    MUTANT(drop_send, "5x1", CALL(BARRIER, KNOMIAL, 0)),
    MUTANT(drop_receive, "3x2", CALL(SCATTER, KNOMIAL, 3)),
    MUTANT(drop_wait, "4x1", CALL(ALLREDUCE, KNOMIAL, 3), "transfer"),
    MUTANT(publish_early, "2x3", CALL(ALLGATHER, KNOMIAL, 3), "data race"),
    MUTANT(reduce_early, "4x1", CALL(REDUCE, KNOMIAL, 3), "transfer"),
    MUTANT(shorten_send, "3x2", CALL(ALLGATHER, RING, 3), "which expects"),
    MUTANT(change_channel, "3x1", CALL(ALLTOALL, DIRECT, 3)),
    MUTANT(shorten_copy, "2x2", CALL(ALLGATHER, KNOMIAL, 3), "is not what rank"),
    MUTANT(shift_target, "2x2", CALL(ALLTOALL, PAIRWISE, 3)),
    MUTANT(shift_source, "2x2", CALL(SCATTER, KNOMIAL, 3)),
    MUTANT(write_input, "2x2", CALL(GATHER, KNOMIAL, 3), "writes the input"),
    MUTANT(overrun_slot, "1x4", CALL(ALLGATHER, DIRECT, 3), "leaves the slot"),
    MUTANT(lose_scratch, "4x1", CALL(ALLREDUCE, KNOMIAL, 3), "leaves the scratch"),
    MUTANT(split_element, "1x3", CALL(ALLREDUCE, DIRECT, 3), "part of an element"),
    MUTANT(lose_operand, "3x3", CALL(ALLREDUCE, KNOMIAL, 3)),
    MUTANT(repeat_operand, "3x3", CALL(REDUCE, KNOMIAL, 3), "every input once"),
    MUTANT(reorder_operands, "4x1", CALL(ALLREDUCE, KNOMIAL, 3), "in the same way"),
    MUTANT(reorder_operands, "2x2", CALL(REDUCE, KNOMIAL, 3, .ordered = true), "in rank order"),
    MUTANT(forget_reader, "2x4", CALL(ALLREDUCE, KNOMIAL, 3), "not among the readers"),
    MUTANT(overwrite_slot, "1x2", CALL(ALLGATHER, DIRECT, 3), "data race"),
    MUTANT(write_other_block, "1x2", CALL(ALLGATHER, DIRECT, 3)),
    MUTANT(repeat_stage, "2x2x2", CALL(REDUCE, KNOMIAL, 2000)),
    MUTANT(await_too_little, "2x2x2", CALL(REDUCE, KNOMIAL, 2000), "data race"),
    MUTANT(send_first, "2x1", CALL(ALLGATHER, RING, 3), "deadlock", true),
    MUTANT(stray_into_next_fragment, "1x2", CALL(BROADCAST, DIRECT, 16), "the same output", false,
           "FRAGMENT=64"),
};

struct attempt {
    const struct mutant *mutant;
    int spare; /* how many fitting steps to pass over */
    bool made;
};

static void tamper(struct plan *plan, int rank, int fragment, void *context)
{
    struct attempt *attempt = context;
    (void)rank;
    if (fragment > 0 || (attempt->made && !attempt->mutant->everywhere))
        return;
    for (int i = 0; i < plan->step_count; i++) {
        struct step steps[256];
        struct span operands[256];
        struct plan copy = *plan;
        assert_true(plan->step_count <= 256 && plan->operand_count <= 256);
        copy.steps = memcpy(steps, plan->steps, (size_t)plan->step_count * sizeof *steps);
        copy.operands = operands;
        for (int k = 0; k < plan->operand_count; k++)
            operands[k] = plan->operands[k];
        if (attempt->mutant->mutate(&copy, &steps[i]) && attempt->spare-- <= 0) {
            attempt->made = attempt->mutant->mutate(plan, &plan->steps[i]);
            return;
        }
    }
}

/* Applies the mutation at each step that it fits, on each rank, one at a time. */
static void try_mutant(const struct mutant *mutant)
{
    struct cluster cluster = {0};
    snprintf(cluster.layout, sizeof cluster.layout, "%s", mutant->layout);
    snprintf(cluster.settings, sizeof cluster.settings, "%s",
             mutant->settings ? mutant->settings : "");
    cluster_open(&cluster);
    scenario_prove(&cluster, &mutant->scenario, NULL);
    for (int place = 0; place == 0 || !mutant->everywhere; place++) {
        struct attempt attempt = {mutant, place, false};
        struct scenario scenario = mutant->scenario;
        struct sim_result result;
        scenario.tamper = tamper;
        scenario.context = &attempt;
        strata_status status = scenario_run(&cluster, &scenario, &result);
        sim_result_free(&result);
        if (!attempt.made && place > 0)
            break;
        if (!attempt.made)
            fail_msg("%s fits no step of %s", mutant->name, scenario_text(&cluster, &scenario));
        if (status != STRATA_ERR_MISMATCH ||
            (mutant->message && !strstr(strata_last_error(), mutant->message)))
            fail_msg("%s at place %d of %s: %s", mutant->name, place,
                     scenario_text(&cluster, &scenario),
                     status == STRATA_OK ? "not caught" : strata_last_error());
    }
    cluster_close(&cluster);
}

TEST(every_mutant_is_caught)
{
    for (size_t i = 0; i < COUNT_OF(mutants); i++)
        try_mutant(&mutants[i]);
}

TEST_MAIN(cmocka_unit_test(every_mutant_is_caught))
