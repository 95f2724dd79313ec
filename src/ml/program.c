#include "ml/program.h"

#include "ml/team.h"

struct binding {
    const strata_team *team;
    size_t stride, start;
    size_t trailing; /* the bytes of data in the lines after a flag */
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
            step->bytes = binding->trailing;
        }
    }
    for (int i = 0; i < plan->operand_count; i++)
        bind_span(binding, &plan->operands[i]);
    for (int i = 0; i < plan->reader_count; i++)
        plan->readers[i] = team->mate_of[plan->readers[i]];
}

static bool is_own_slot(const strata_team *team, struct span span)
{
    return span.space == SPACE_SLOT && span.rank == team->rank;
}

static bool reads_own_slot(const strata_team *team, const struct plan *plan)
{
    bool reads = false;
    for (int i = 0; i < plan->step_count; i++)
        reads |= is_own_slot(team, plan->steps[i].from);
    for (int i = 0; i < plan->operand_count; i++)
        reads |= is_own_slot(team, plan->operands[i]);
    return reads;
}

static void choose_manners(const strata_team *team, const struct route *route, struct plan *plan)
{
    bool exports = !reads_own_slot(team, plan);
    for (int i = 0; i < plan->step_count; i++) {
        struct step *step = &plan->steps[i];
        if (step->kind != STEP_COPY)
            continue;
        bool far = step->from.space == SPACE_SLOT ? step->from.rank != team->rank
                                                  : route->streams && step->to.space == SPACE_OUT;
        if (exports && step->to.space == SPACE_SLOT && step->bytes >= SM_EXPORT_BYTES)
            step->manner = MANNER_EXPORT;
        else if (step->count > 1 || (far && step->bytes >= 2 * FAR_COPY_BYTES))
            step->manner = MANNER_GENERAL;
        else if (step->bytes == sizeof(uint64_t))
            step->manner = MANNER_WORD;
    }
}

static bool opens_with_flag(const struct plan *plan)
{
    const struct step *step = plan->steps;
    if (plan->step_count >= 2 && step->kind == STEP_COPY && step->count == 1 &&
        step->from.space == SPACE_IN && step->to.space == SPACE_SLOT)
        step++;
    return plan->step_count > 0 && step->kind == STEP_PUBLISH;
}

strata_status program_build(strata_team *team, const struct route *route,
                            const struct fragment *fragment, struct program *program)
{
    program_free(program);
    TRY(selection_plan(&route->selection, fragment, team->rank, &program->plan));

    struct binding binding = {.team = team, .stride = team->ring.buffer_stride};
    program->in_buffers = fragment->slot_bytes > SM_SMALL_BYTES && team->ring.mates > 1;
    if (!program->in_buffers) {
        binding.stride = team->ring.control_stride;
        binding.start = fragment->slot_bytes <= SM_INLINE_BYTES ? SM_INLINE_OFFSET : CACHE_LINE;
        binding.trailing = binding.start == CACHE_LINE ? fragment->slot_bytes : 0;
    }
    struct plan *plan = &program->plan;
    program->end = plan->step_count ? plan->steps + plan->step_count : plan->steps;
    program->width = sm_width(&team->ring, fragment->slot_bytes);
    program->opens_with_flag = !program->in_buffers && opens_with_flag(plan);
    choose_manners(team, route, plan);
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
