/* What each step of a bound plan does. It is inline, as it is most of a small call's cost.
 *
 * `buffered` is the fragment's own field. It is passed apart so that the path of small calls, where
 * it is a constant, has no test of it. */
#ifndef ML_EXEC_STEPS_H
#define ML_EXEC_STEPS_H

#include "ml/exec/exec.h"

#define STEP_INLINE static inline __attribute__((always_inline))

void step_copy_bulk(struct exec *exec, const struct fragment_state *state, const struct step *step);
void step_reduce_many(const struct exec *exec, const struct fragment_state *state,
                      const struct step *step);
void step_divide(const struct exec *exec, const struct fragment_state *state,
                 const struct step *step);
void step_transfer(struct exec *exec, struct fragment_state *state, const struct step *step);
uint64_t step_tag(const struct exec *exec, const struct fragment_state *state,
                  const struct step *step);

/* Returns whether every transfer has ended well. */
bool step_wait(struct fragment_state *state);

STEP_INLINE void fragment_launch(struct exec *exec, struct fragment_state *state,
                                 const struct bound_plan *bound, uintptr_t in, uintptr_t out)
{
    state->step = bound->plan.steps;
    state->end = bound->end;
    state->operands = bound->plan.operands;
    state->base[SPACE_IN] = (char *)in;
    state->base[SPACE_OUT] = (char *)out;
    state->buffered = bound->buffered;
    exec_take_slots(exec, state, bound->width);
    for (int i = 0; i < bound->plan.reader_count; i++)
        sm_add_reader(&exec->ring, bound->plan.readers[i]);
}

/* Follows the launch. */
static inline strata_status fragment_take_buffer(struct exec *exec, struct fragment_state *state,
                                                 const struct bound_plan *bound)
{
    if (!bound->buffer_bytes)
        return STRATA_OK;
    return sm_pool_take(&exec->context->pool, &exec->ring, bound->buffer_bytes, &state->buffer);
}

/* In a buffer with a datatype, this is the packed byte. */
STEP_INLINE char *address_of(const struct exec *exec, const struct fragment_state *state,
                             const struct span *span, bool buffered)
{
    char *base = state->base[span->space];
    if (buffered && span->space == SPACE_SLOT)
        base = sm_arena_at(&exec->context->arena,
                           span->rank == exec->ring.local_rank
                               ? state->buffer
                               : sm_buffer_of(base + (size_t)span->rank * exec->ring.row_bytes));
    /* An empty buffer may be NULL, to which C lets nothing be added, not even 0. */
    return (char *)((uintptr_t)base + span->offset);
}

STEP_INLINE void step_copy(struct exec *exec, const struct fragment_state *state,
                           const struct step *step, bool buffered)
{
    char *to = address_of(exec, state, &step->to, buffered);
    const char *from = address_of(exec, state, &step->from, buffered);
    if (step->copy_mode == COPY_WORD)
        memmove(to, from, sizeof(uint64_t));
    else if (step->copy_mode != COPY_PLAIN)
        step_copy_bulk(exec, state, step);
    else if (to != from)
        memcpy(to, from, step->bytes);
}

STEP_INLINE void step_reduce(const struct exec *exec, const struct fragment_state *state,
                             const struct step *step, bool buffered)
{
    const struct span *operands = &state->operands[step->first_operand];
    if (step->count == 2 && !exec->reducer->user && !exec->prepared->streams &&
        !(buffered && step->to.space == SPACE_SLOT))
        exec->reducer->kernel.three(address_of(exec, state, &step->to, buffered),
                                    address_of(exec, state, &operands[0], buffered),
                                    address_of(exec, state, &operands[1], buffered), step->bytes);
    else
        step_reduce_many(exec, state, step);
}

STEP_INLINE bool step_await(struct exec *exec, const struct fragment_state *state,
                            const struct step *step, int spins, bool buffered)
{
    const char *slot = state->base[SPACE_SLOT] + step->from.offset;
    while (!sm_poll(slot, state->stamp, step->stage, step->bytes)) {
        if (spins-- <= 0)
            return false;
        if (buffered)
            sm_pool_prefetch(&exec->context->pool, SM_PREFETCH_IN_WAIT);
        cpu_relax();
    }
    exec->ring.known_done[step->count] = exec->first_fragment;
    return true;
}

/* Runs steps until one must wait for longer than `spins` polls. */
STEP_INLINE strata_status run_steps(struct exec *exec, struct fragment_state *state, int spins,
                                    bool buffered)
{
    const struct step *step = state->step;
    for (; step != state->end; step++) {
        if (step->kind == STEP_COPY) {
            step_copy(exec, state, step, buffered);
        } else if (step->kind == STEP_PUBLISH) {
            char *slot = state->base[SPACE_SLOT] + exec->ring.own_row;
            if (buffered)
                sm_set_buffer(slot, state->buffer);
            sm_publish(slot, state->stamp, step->stage);
        } else if (step->kind == STEP_AWAIT) {
            if (!step_await(exec, state, step, spins, buffered))
                break;
            if (buffered)
                TRY(sm_arena_catch_up(&exec->context->arena));
        } else if (step->kind == STEP_REDUCE) {
            step_reduce(exec, state, step, buffered);
        } else if (step->kind == STEP_WAIT) {
            if (!step_wait(state))
                break;
        } else if (step->kind == STEP_DIVIDE) {
            step_divide(exec, state, step);
        } else {
            step_transfer(exec, state, step);
        }
    }
    state->step = step;
    return STRATA_OK;
}

#endif
