#include "ml/program.h"

#include "ml/team.h"

struct binding {
    const strata_team *team;
    size_t stride, start;
    bool uses_own_slot;
};

static void bind_span(struct binding *binding, struct span *span)
{
    if (span->space != SPACE_SLOT)
        return;
    span->offset += binding->start + (size_t)binding->team->mate_of[span->rank] * binding->stride;
    binding->uses_own_slot |= span->rank == binding->team->rank;
}

static void bind_plan(struct binding *binding, struct plan *plan)
{
    const strata_team *team = binding->team;
    for (int i = 0; i < plan->step_count; i++) {
        struct step *step = &plan->steps[i];
        bind_span(binding, &step->to);
        bind_span(binding, &step->from);
        if (step->kind == STEP_AWAIT) {
            step->count = team->mate_of[step->peer];
            step->from.offset = (size_t)step->count * team->ring.control_stride;
        }
    }
    for (int i = 0; i < plan->operand_count; i++)
        bind_span(binding, &plan->operands[i]);
    for (int i = 0; i < plan->reader_count; i++)
        plan->readers[i] = team->mate_of[plan->readers[i]];
}

strata_status program_build(strata_team *team, const struct schedule *schedule,
                            const struct fragment *fragment, struct program *program)
{
    program_free(program);
    TRY(schedule_plan(schedule, fragment, team->rank, &program->plan));

    struct binding binding = {team, team->ring.buffer_stride, 0, false};
    program->in_buffers = fragment->slot_bytes > SM_SMALL_BYTES && team->ring.mates > 1;
    if (!program->in_buffers) {
        binding.stride = team->ring.control_stride;
        binding.start = fragment->slot_bytes <= SM_INLINE_BYTES ? SM_INLINE_OFFSET : CACHE_LINE;
    }
    struct plan *plan = &program->plan;
    program->end = plan->steps ? plan->steps + plan->step_count : NULL;
    bind_plan(&binding, plan);
    if (program->in_buffers && binding.uses_own_slot)
        TRY(sm_ring_reserve_buffers(&team->ring));
    program->built = true;
    return STRATA_OK;
}

void program_free(struct program *program)
{
    plan_free(&program->plan);
    program->built = false;
}
