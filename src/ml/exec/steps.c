#include "ml/exec/steps.h"

#include "bcol/basesmuma/export.h"

static char *locate(const struct exec *exec, const struct fragment_state *state,
                    const struct span *span)
{
    return address_of(exec, state, span, state->buffered);
}

static bool streams_to(const struct exec *exec, const struct step *step)
{
    return exec->prepared->streams && step->to.space == SPACE_OUT;
}

static struct place place_in(const struct exec *exec, enum space space, const char *at)
{
    struct place place = space == SPACE_IN    ? exec->in
                         : space == SPACE_OUT ? exec->out
                                              : (struct place){0};
    place.at = (uintptr_t)at;
    return place;
}

static void copy_once(struct exec *exec, const struct step *step, char *to, const char *from)
{
    struct place target = place_in(exec, step->to.space, to),
                 source = place_in(exec, step->from.space, from);
    if (place_is(target, source))
        return;
    if (step->copy_mode == COPY_EXPORT)
        place_export(source, step->bytes, to, exec->prepared->streams);
    else if (source.datatype || (step->from.space != SPACE_SLOT && !streams_to(exec, step)))
        place_copy(target, source, step->bytes);
    else
        place_import(target, step->bytes, from, streams_to(exec, step));
}

void step_copy_bulk(struct exec *exec, const struct fragment_state *state, const struct step *step)
{
    uintptr_t to = (uintptr_t)locate(exec, state, &step->to);
    uintptr_t from = (uintptr_t)locate(exec, state, &step->from);
    for (int i = 0; i < step->count; i++, to += step->to_stride, from += step->from_stride)
        copy_once(exec, step, (char *)to, (const char *)from);
}

void step_reduce_many(const struct exec *exec, const struct fragment_state *state,
                      const struct step *step)
{
    const struct op_reducer *reducer = exec->reducer;
    const void *few[OPERANDS_ON_STACK];
    const void **operands = step->count <= OPERANDS_ON_STACK ? few : exec->workspace->operands;
    char *to = locate(exec, state, &step->to);
    size_t elements = step->bytes / reducer->element_bytes;
    for (int i = 0; i < step->count; i++)
        operands[i] = locate(exec, state, &state->operands[step->first_operand + i]);
    if (step->count == 1)
        op_fold_one(reducer, to, operands[0], elements);
    else if (streams_to(exec, step) || (step->to.space == SPACE_SLOT &&
                                        step->bytes >= SM_EXPORT_BYTES && sm_export_streams()))
        op_fold_streaming(reducer, to, operands, (size_t)step->count, elements);
    else
        op_fold(reducer, to, operands, (size_t)step->count, elements);
}

void step_divide(const struct exec *exec, const struct fragment_state *state,
                 const struct step *step)
{
    op_divide(exec->reducer, locate(exec, state, &step->to),
              step->bytes / exec->reducer->element_bytes, exec->group->size);
}

uint64_t step_tag(const struct exec *exec, const struct fragment_state *state,
                  const struct step *step)
{
    int sender = step->kind == STEP_SEND ? exec->group->rank : step->peer;
    return exec_tag(exec, sender, state->number, step->channel);
}

void step_transfer(struct exec *exec, struct fragment_state *state, const struct step *step)
{
    struct transfer *transfer = &state->transfers[state->transfers_started++];
    uint64_t tag = step_tag(exec, state, step);
    if (step->kind == STEP_RECEIVE)
        exec_receive(exec, transfer, step->peer, tag, locate(exec, state, &step->to), step->bytes);
    else
        exec_send(exec, transfer, step->peer, tag, locate(exec, state, &step->from), step->bytes);
}

bool step_wait(struct fragment_state *state)
{
    for (; state->transfers_ended < state->transfers_started; state->transfers_ended++)
        if (!transfer_is_over(&state->transfers[state->transfers_ended]))
            return false;
    state->transfers_started = state->transfers_ended = 0;
    return true;
}
