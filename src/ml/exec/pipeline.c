#include "ml/exec/pipeline.h"

#include "ml/exec/steps.h"

/* Past this much scratch for one fragment, the next waits for it to end. */
enum { MOST_PIPELINED_SCRATCH = 4 << 20 };

static void move_to_next(struct exec *exec)
{
    exec->more = selection_next(&exec->prepared->selection, &exec->next);
    exec->planned = false;
}

strata_status pipeline_start(struct exec *exec, const struct prepared *prepared,
                             const struct op_reducer *reducer, struct place in, struct place out)
{
    exec->prepared = prepared;
    exec->reducer = reducer;
    exec->first_fragment = exec->ring.next;
    exec->in = in;
    exec->out = out;
    exec->oldest = 0;
    exec->next = (struct fragment){.last = prepared->quick};
    if (prepared->quick) {
        exec->more = true;
        return STRATA_OK;
    }
    move_to_next(exec);
    return workspace_take(&exec->context->workspaces, exec->group->topology.settings.depth,
                          &exec->workspace);
}

/* ---- Starting fragments ---- */

static bool has_room(const struct exec *exec)
{
    return exec->active < (exec->prepared->shifts ? 1 : exec->group->topology.settings.depth);
}

/* The state is the first member of its room. */
static struct fragment_room *next_room(const struct exec *exec)
{
    return (struct fragment_room *)pipeline_fragment(exec, exec->active);
}

static strata_status plan_next(struct exec *exec, const struct bound_plan **bound)
{
    *bound = &exec->prepared->plans[exec->next.last];
    if ((*bound)->built)
        return STRATA_OK;
    struct bound_plan *own = &next_room(exec)->own;
    *bound = own;
    if (!exec->planned)
        TRY(prepared_plan(exec->prepared, exec->group, &exec->next, own));
    exec->planned = true;
    return STRATA_OK;
}

static bool has_credit(struct exec *exec, const struct bound_plan *bound)
{
    for (const struct step *step = bound->plan.steps; step != bound->end; step++)
        if (step->kind == STEP_SEND && !credit_allows(exec, step->peer))
            return false;
    return true;
}

static strata_status count_messages(struct exec *exec, const struct bound_plan *bound)
{
    for (const struct step *step = bound->plan.steps; step != bound->end; step++) {
        if (step->kind == STEP_SEND)
            TRY(credit_count_send(exec, step->peer, step->bytes));
        else if (step->kind == STEP_RECEIVE)
            TRY(credit_count_receive(exec, step->peer, step->bytes));
    }
    return STRATA_OK;
}

static bool may_start(struct exec *exec, const struct bound_plan *bound)
{
    struct sm_ring *ring = &exec->ring;
    if (!sm_ready(ring, bound->width))
        return false;
    /* This rank's own fragments must be over, too, before their slots are taken again. */
    if (exec->active > 0 && (bound->plan.scratch_bytes > MOST_PIPELINED_SCRATCH ||
                             ring->next + (uint64_t)bound->width >
                                 pipeline_fragment(exec, 0)->number + (uint64_t)ring->slots))
        return false;
    return !bound->takes_credit || has_credit(exec, bound);
}

static strata_status start_fragment(struct exec *exec, const struct bound_plan *bound)
{
    const struct plan *plan = &bound->plan;
    struct fragment_state *state = pipeline_fragment(exec, exec->active);
    if (exec->workspace) {
        TRY(fragment_room_fit(next_room(exec), plan->scratch_bytes, plan->most_transfers));
        TRY(workspace_fit_operands(exec->workspace, plan->most_operands));
    }
    fragment_launch(exec, state, bound, exec->in.at + exec->next.offset,
                    exec->out.at + exec->next.offset);
    exec->active++;
    move_to_next(exec);
    TRY(fragment_take_buffer(exec, state, bound));
    return bound->takes_credit ? count_messages(exec, bound) : STRATA_OK;
}

/* ---- Running them ---- */

static strata_status run_fragments(struct exec *exec, bool *moved)
{
    for (int age = 0; age < exec->active; age++) {
        struct fragment_state *state = pipeline_fragment(exec, age);
        const struct step *before = state->step;
        TRY(run_steps(exec, state, 0, state->buffered));
        *moved |= state->step != before;
        if (age == 0 && state->step == state->end) {
            sm_finish(&exec->ring, state->after);
            if (exec->workspace && ++exec->oldest == exec->workspace->depth)
                exec->oldest = 0;
            exec->active--;
            age--;
            *moved = true;
        }
    }
    return STRATA_OK;
}

strata_status pipeline_advance(struct exec *exec, bool *moved)
{
    for (;; *moved = true) {
        const struct bound_plan *bound;
        TRY(run_fragments(exec, moved));
        if (!exec->more || !has_room(exec))
            return STRATA_OK;
        TRY(plan_next(exec, &bound));
        if (!may_start(exec, bound))
            return STRATA_OK;
        TRY(start_fragment(exec, bound));
    }
}
