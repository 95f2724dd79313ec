/* Staging: rewriting a plan so that only its copies touch a buffer that has a datatype.
 *
 *     send in          copy in to s;  send s
 *     receive out      receive s;  and after the next wait, copy s to out
 *     reduce in, out   copy in to s;  reduce s into t;  copy t to out
 *
 * A right plan leaves a transfer's buffer alone until the next wait. So packing at the send and
 * unpacking at the wait change nothing that another step can see, even in place. */
#include "bcol/builder.h"

#include <stdlib.h>

/* A transfer under way, and the scratch that stands in for its part of the caller's buffer. */
struct staged {
    struct piece user;
    struct span scratch;
    bool received;
};

struct stager {
    struct builder builder;
    const struct plan *plan;
    bool typed[SPACES];
    struct staged *transfers;
    int transfer_count;
};

static bool is_typed(const struct stager *stager, struct span span, size_t bytes)
{
    return bytes && stager->typed[span.space];
}

/* Returns where a step can read `from` in one piece. */
static struct span packed(struct stager *stager, struct span from, size_t bytes)
{
    if (!is_typed(stager, from, bytes))
        return from;
    for (int i = 0; i < stager->transfer_count; i++) {
        const struct piece *held = &stager->transfers[i].user;
        if (held->at.space == from.space && held->at.offset <= from.offset &&
            from.offset + bytes <= held->at.offset + held->bytes)
            return span_at(stager->transfers[i].scratch, from.offset - held->at.offset);
    }
    struct span scratch = plan_scratch(&stager->builder, bytes);
    plan_copy(&stager->builder, scratch, from, bytes);
    return scratch;
}

static void stage_transfer(struct stager *stager, struct step step)
{
    bool receives = step.kind == STEP_RECEIVE;
    struct span *span = receives ? &step.to : &step.from;
    if (is_typed(stager, *span, step.bytes)) {
        struct span scratch = receives ? plan_scratch(&stager->builder, step.bytes)
                                       : packed(stager, *span, step.bytes);
        stager->transfers[stager->transfer_count++] =
            (struct staged){{*span, step.bytes}, scratch, receives};
        *span = scratch;
    }
    plan_step(&stager->builder, step);
}

static void stage_wait(struct stager *stager, struct step step)
{
    plan_step(&stager->builder, step);
    for (int i = 0; i < stager->transfer_count; i++) {
        const struct staged *staged = &stager->transfers[i];
        if (staged->received)
            plan_copy(&stager->builder, staged->user.at, staged->scratch, staged->user.bytes);
    }
    stager->transfer_count = 0;
    stager->builder.scratch_used = stager->plan->scratch_bytes;
}

static void stage_arithmetic(struct stager *stager, struct step step)
{
    struct builder *builder = &stager->builder;
    size_t scratch_before = builder->scratch_used;
    struct span to = step.to;
    if (step.kind == STEP_DIVIDE) {
        to = packed(stager, to, step.bytes);
        plan_divide(builder, to, step.bytes);
    } else {
        const struct span *operands = &stager->plan->operands[step.first_operand];
        for (int i = 0; i < step.count; i++)
            plan_operand(builder, packed(stager, operands[i], step.bytes));
        if (is_typed(stager, to, step.bytes))
            to = plan_scratch(builder, step.bytes);
        plan_reduce(builder, to, step.bytes);
    }
    plan_copy(builder, step.to, to, step.bytes);
    builder->scratch_used = scratch_before;
}

static void stage_step(struct stager *stager, struct step step)
{
    switch (step.kind) {
    case STEP_SEND:
    case STEP_RECEIVE: stage_transfer(stager, step); break;
    case STEP_WAIT: stage_wait(stager, step); break;
    case STEP_REDUCE:
    case STEP_DIVIDE: stage_arithmetic(stager, step); break;
    case STEP_COPY:
    case STEP_PUBLISH:
    case STEP_AWAIT: plan_step(&stager->builder, step); break;
    }
}

bool plan_stage(struct plan *plan, bool typed_in, bool typed_out)
{
    if (!typed_in && !typed_out)
        return true;
    struct stager stager = {.builder = {.scratch_used = plan->scratch_bytes,
                                        .plan = {.scratch_bytes = plan->scratch_bytes,
                                                 .most_transfers = plan->most_transfers}},
                            .plan = plan,
                            .typed = {[SPACE_IN] = typed_in, [SPACE_OUT] = typed_out},
                            .transfers =
                                calloc((size_t)plan->most_transfers + 1, sizeof(struct staged))};
    struct plan *staged = &stager.builder.plan;
    if (!stager.transfers)
        return false;
    for (int i = 0; i < plan->step_count; i++)
        stage_step(&stager, plan->steps[i]);
    free(stager.transfers);
    if (stager.builder.failed) {
        plan_free(staged);
        return false;
    }
    staged->readers = plan->readers;
    staged->reader_count = plan->reader_count;
    plan->readers = NULL;
    plan_free(plan);
    *plan = *staged;
    return true;
}
