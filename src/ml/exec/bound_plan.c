#include "ml/exec/bound_plan.h"

#include "base/status.h"
#include "bcol/basesmuma/export.h"
#include "ml/exec/group.h"

struct slots {
    const struct group *group;
    size_t stride, start; /* of a local rank's data */
    size_t trailing;      /* the bytes of data in the lines after a flag */
    bool uses_own;
};

static void bind_span(struct slots *slots, struct span *span)
{
    if (span->space != SPACE_SLOT)
        return;
    slots->uses_own |= span->rank == slots->group->rank;
    span->rank = slots->group->local_of[span->rank];
    span->offset += slots->start + (size_t)span->rank * slots->stride;
}

static void bind_slots(struct slots *slots, struct plan *plan)
{
    const struct group *group = slots->group;
    size_t row_bytes = sm_row_bytes(&group->topology.settings);
    for (int i = 0; i < plan->step_count; i++) {
        struct step *step = &plan->steps[i];
        bind_span(slots, &step->to);
        bind_span(slots, &step->from);
        if (step->kind == STEP_AWAIT) {
            step->count = group->local_of[step->peer];
            step->from.offset = (size_t)step->count * row_bytes;
            step->bytes = slots->trailing;
        }
    }
    for (int i = 0; i < plan->operand_count; i++)
        bind_span(slots, &plan->operands[i]);
    for (int i = 0; i < plan->reader_count; i++)
        plan->readers[i] = group->local_of[plan->readers[i]];
}

static bool is_typed(const struct binding *binding, struct span span)
{
    return span.space == SPACE_IN ? binding->typed_in
                                  : span.space == SPACE_OUT && binding->typed_out;
}

static enum copy_mode mode_of(const struct binding *binding, const struct step *copy)
{
    bool far = copy->from.space == SPACE_SLOT ? copy->from.rank != binding->group->rank
                                              : binding->streams && copy->to.space == SPACE_OUT;
    if (copy->to.space == SPACE_SLOT && copy->bytes >= SM_EXPORT_BYTES)
        return COPY_EXPORT;
    if (is_typed(binding, copy->from) || is_typed(binding, copy->to) || copy->count > 1 ||
        (far && copy->bytes >= 2 * FAR_COPY_BYTES))
        return COPY_GENERAL;
    return copy->bytes == sizeof(uint64_t) ? COPY_WORD : COPY_PLAIN;
}

static void choose_copy_modes(const struct binding *binding, struct plan *plan)
{
    for (int i = 0; i < plan->step_count; i++)
        if (plan->steps[i].kind == STEP_COPY)
            plan->steps[i].copy_mode = (int)mode_of(binding, &plan->steps[i]);
}

static bool opens_with_flag(const struct plan *plan)
{
    const struct step *step = plan->steps;
    if (plan->step_count >= 2 && step->kind == STEP_COPY && step->count == 1 &&
        step->from.space == SPACE_IN && step->to.space == SPACE_SLOT)
        step++;
    return plan->step_count > 0 && step->kind == STEP_PUBLISH;
}

strata_status bound_plan_build(struct bound_plan *bound, const struct binding *binding,
                               const struct selection *selection, const struct fragment *fragment)
{
    const struct group *group = binding->group;
    struct plan *plan = &bound->plan;
    bool stages_out = binding->typed_out || binding->stages_out;
    bound_plan_free(bound);
    TRY(selection_plan(selection, fragment, group->rank, plan));
    if ((binding->typed_in || stages_out) && !plan_stage(plan, binding->typed_in, stages_out))
        return FAIL_NO_MEMORY("a plan");

    struct slots slots = {.group = group};
    bound->buffered = fragment->slot_bytes > SM_SMALL_BYTES && group->local_size > 1;
    if (!bound->buffered) {
        slots.stride = sm_row_bytes(&group->topology.settings);
        slots.start = fragment->slot_bytes <= SM_INLINE_BYTES ? SM_INLINE_OFFSET : CACHE_LINE;
        slots.trailing = slots.start == CACHE_LINE ? fragment->slot_bytes : 0;
    }
    choose_copy_modes(binding, plan);
    bind_slots(&slots, plan);
    bound->end = plan_end(plan);
    bound->width = sm_width(&group->topology.settings, fragment->slot_bytes);
    bound->opens_with_flag = !bound->buffered && opens_with_flag(plan);
    bound->needs_workspace = plan->scratch_bytes || plan->most_transfers || binding->typed_in ||
                             binding->typed_out || plan->most_operands > OPERANDS_ON_STACK;
    bound->takes_credit = plan->most_transfers && !selection_synchronises(selection);
    bound->buffer_bytes = bound->buffered && slots.uses_own ? fragment->slot_bytes : 0;
    bound->built = true;
    return STRATA_OK;
}

void bound_plan_free(struct bound_plan *bound)
{
    plan_free(&bound->plan);
    bound->built = false;
}
