#include "ml/exec/executor.h"

#include "ml/exec/pipeline.h"
#include "ml/exec/steps.h"
#include "ml/exec/vcall.h"

strata_status executor_open(struct exec *exec, struct context *context, struct group *group,
                            uint64_t ring_key, bool late_joiners)
{
    exec->context = context;
    exec->group = group;
    exec->timeout = group->topology.settings.timeout;
    TRY(sm_ring_open(
        &exec->ring, &context->arena, &group->topology.settings,
        (struct sm_ring_name){ring_key, group->local_size, group->local_rank, late_joiners}));
    exec->journal = &exec_status_of(exec, group->local_rank)->journal;
    return STRATA_OK;
}

void executor_close(struct exec *exec)
{
    if (!exec->context)
        return;
    size_t entries = min_size(exec->calls + 1, JOURNAL_ENTRIES);
    credit_close(exec);
    sm_ring_close(&exec->ring, &exec->context->arena,
                  offsetof(struct status_block, journal) + entries * sizeof(struct journal_entry));
}

/* ---- Running ---- */

static void end_call(struct exec *exec)
{
    if (exec->workspace)
        workspace_return(&exec->context->workspaces, exec->workspace);
    exec->workspace = NULL;
    exec->vcall = NULL;
    exec->in.datatype = exec->out.datatype = NULL; /* the fast path does not set them */
}

static bool awaits_network(const struct exec *exec)
{
    for (int age = 0; age < exec->active; age++)
        if (pipeline_fragment(exec, age)->transfers_started)
            return true;
    return exec->credit.awaited || exec->credit.owed;
}

strata_status executor_advance(struct exec *exec, bool polls, enum progress *progress)
{
    for (*progress = PROGRESS_NONE;; *progress = PROGRESS_SOME) {
        bool moved = false;
        TRY(exec->vcall ? vcall_advance(exec, &moved) : pipeline_advance(exec, &moved));
        bool settled = !exec->credit.owed || credit_is_settled(exec);
        if (settled && !exec->more && exec->active == 0) {
            end_call(exec);
            *progress = PROGRESS_DONE;
            return STRATA_OK;
        }
        if (!moved && !(polls && awaits_network(exec) && ofi_progress(exec->context->endpoint)))
            return STRATA_OK;
    }
}

void executor_cancel(struct exec *exec)
{
    double since = seconds_now();
    if (exec->vcall && exec->active)
        vcall_withdraw(exec);
    for (int age = 0; age < exec->active; age++) {
        struct fragment_state *state = pipeline_fragment(exec, age);
        for (int i = state->transfers_ended; i < state->transfers_started; i++) {
            if (state->transfers[i].active)
                ofi_cancel(exec->context->endpoint, &state->transfers[i].ofi, since);
            state->transfers[i].active = false;
        }
        state->transfers_started = state->transfers_ended = 0;
    }
    exec->active = 0;
    exec->more = false;
    credit_close(exec);
    end_call(exec);
}

/* ---- About a call that gets nowhere ---- */

const struct transfer *executor_awaited_transfer(const struct exec *exec, uint64_t *fragment)
{
    if (exec->active == 0 || (exec->vcall && exec->credit.awaited))
        return credit_awaited(&exec->credit, fragment);
    const struct fragment_state *state = pipeline_fragment(exec, 0);
    if (!exec->vcall && (state->step == state->end || state->step->kind != STEP_WAIT))
        return NULL;
    *fragment = state->number;
    for (int i = state->transfers_ended; i < state->transfers_started; i++)
        if (state->transfers[i].active)
            return &state->transfers[i];
    return NULL;
}

int executor_awaited(const struct exec *exec)
{
    const struct transfer *transfer = executor_awaited_transfer(exec, &(uint64_t){0});
    if (transfer)
        return transfer->rank;
    if (exec->active == 0)
        return exec->more ? exec->group->rank_of_local[exec->ring.awaited] : -1;
    if (exec->vcall)
        return vcall_awaited(exec);
    const struct fragment_state *state = pipeline_fragment(exec, 0);
    return state->step != state->end && state->step->kind == STEP_AWAIT ? state->step->peer : -1;
}

bool executor_is_too_far_ahead(const struct exec *exec)
{
    return exec->active == 0 ? exec->more : exec->vcall && exec->credit.awaited;
}

const struct transfer *executor_failed_transfer(const struct exec *exec)
{
    for (int age = 0; age < exec->active; age++) {
        const struct fragment_state *state = pipeline_fragment(exec, age);
        for (int i = state->transfers_ended; i < state->transfers_started; i++)
            if (transfer_has_failed(&state->transfers[i]))
                return &state->transfers[i];
    }
    const struct transfer *acknowledgement = credit_awaited(&exec->credit, &(uint64_t){0});
    return acknowledgement && transfer_has_failed(acknowledgement) ? acknowledgement : NULL;
}

static bool fragment_has_sent(const struct exec *exec, const struct fragment_state *state,
                              int world_rank, uint64_t tag)
{
    if (exec->vcall)
        return vcall_has_sent(exec, tag);
    for (const struct step *step = state->step; step != state->end; step++)
        if (step->kind == STEP_SEND && exec->group->members[step->peer] == world_rank &&
            step_tag(exec, state, step) == tag)
            return false;
    for (int i = state->transfers_ended; i < state->transfers_started; i++) {
        const struct ofi_transfer *transfer = &state->transfers[i].ofi;
        if (transfer->peer == world_rank && transfer->tag == tag && ofi_state(transfer) != OFI_DONE)
            return false;
    }
    return true;
}

bool executor_has_sent(const struct exec *exec, int world_rank, uint64_t fragment, uint64_t tag)
{
    for (int age = 0; age < exec->active; age++)
        if (pipeline_fragment(exec, age)->number == fragment)
            return fragment_has_sent(exec, pipeline_fragment(exec, age), world_rank, tag);
    return false;
}

/* It can tell only once it has posted all its receives from that rank. */
bool executor_has_stray_message(const struct exec *exec, int rank)
{
    if (exec->vcall || exec->more)
        return false;
    for (int age = 0; age < exec->active; age++) {
        const struct fragment_state *state = pipeline_fragment(exec, age);
        for (const struct step *step = state->step; step != state->end; step++)
            if (step->kind == STEP_RECEIVE && step->peer == rank)
                return false;
    }
    uint64_t first = exec_first_tag(exec, rank);
    return ofi_count_unexpected(exec->context->endpoint, exec->group->members[rank], first,
                                first | TAG_LOW_MASK) > 0;
}

strata_status executor_check_counts(const struct exec *exec)
{
    return exec->vcall && exec->active ? vcall_check_local_counts(exec) : STRATA_OK;
}
