/* Running a v-call, by its three parts. */
#include "ml/exec/pipeline.h"
#include "ml/exec/vcall_parts.h"

#include <stdlib.h>

/* One for the rendezvous, and one for the leaders' messages. */
enum { ROOMS = 2 };

strata_status vcall_new(struct context *context, int room, struct vcall **made)
{
    struct vcall *vcall = spares_take(&context->vcalls);
    if (UNLIKELY(!vcall || vcall->room < room)) {
        free(vcall);
        vcall = malloc(sizeof *vcall + (size_t)room * DIRECTIONS * REACHES * sizeof(struct block));
        if (!vcall)
            return FAIL_NO_MEMORY("a call's counts");
        vcall->room = room;
        for (size_t list = 0; list < (size_t)DIRECTIONS * REACHES; list++)
            vcall->blocks[list / REACHES][list % REACHES].at = vcall->storage + list * (size_t)room;
    }
    *made = vcall;
    return STRATA_OK;
}

void vcall_free(struct context *context, struct vcall *vcall)
{
    if (!spares_keep(&context->vcalls, vcall))
        free(vcall);
}

void vcall_free_spares(struct context *context)
{
    while (context->vcalls.count)
        free(spares_take(&context->vcalls));
}

static size_t index_bytes(const struct exec *exec)
{
    return exec->vcall->leader_limit ? leaders_index_bytes(exec->group) : 0;
}

static __attribute__((noinline)) strata_status launch_across_nodes(struct exec *exec)
{
    struct vcall *vcall = exec->vcall;
    bool led = vcall->leader_limit;
    size_t records_at;
    vcall->leading = led ? LEADERS_GATHERING : LEADERS_DONE;
    vcall->leading_at = vcall->leaders_read = 0;
    vcall->knows_lengths = !led;
    TRY(vcall_network_open(exec, led ? leaders_transfers(exec->group) : 0));
    TRY(vcall_node_write(exec, index_bytes(exec), led ? leaders_record_bytes(exec) : 0,
                         &records_at));
    if (led)
        leaders_write(exec, records_at);
    return STRATA_OK;
}

static void reset(const struct block_list *list, bool sends, struct exec *exec)
{
    for (struct block *block = list->at, *end = block + list->count; block != end; block++) {
        block->moved = 0;
        block->length = sends ? block->bytes : 0;
        exec->unreceived += block->length;
    }
}

static strata_status launch(struct exec *exec)
{
    struct vcall *vcall = exec->vcall;
    const struct group *group = exec->group;
    size_t end;
    vcall->state = &exec->lone;
    if (group->nodes > 1) {
        TRY(workspace_take(&exec->context->workspaces, ROOMS, &exec->workspace));
        exec->oldest = 0;
        vcall->state = pipeline_fragment(exec, 0);
        reset(&vcall->blocks[SENDS][REMOTE], true, exec);
        reset(&vcall->blocks[RECEIVES][REMOTE], false, exec);
    }
    exec_take_slots(exec, vcall->state, 1);
    exec->more = false;
    exec->active = 1;
    if (group->nodes > 1)
        TRY(launch_across_nodes(exec));
    else
        TRY(vcall_node_write(exec, 0, 0, &end));
    sm_publish(vcall_slot_of(exec, group->local_rank), vcall->state->stamp, STAGE_BLOCKS);
    return vcall_node_open(exec);
}

static __attribute__((noinline)) strata_status advance_across_nodes(struct exec *exec, bool *moved,
                                                                    bool *done)
{
    struct vcall *vcall = exec->vcall;
    if (vcall->leader_limit)
        TRY(leaders_advance(exec, moved));
    if (vcall->knows_lengths)
        TRY(vcall_network_advance(exec, RECEIVES, moved));
    TRY(vcall_network_advance(exec, SENDS, moved));
    *done = vcall->leading == LEADERS_DONE && vcall->knows_lengths && !vcall->remote[SENDS].left &&
            !vcall->remote[RECEIVES].left;
    return STRATA_OK;
}

strata_status vcall_advance(struct exec *exec, bool *moved)
{
    struct vcall *vcall = exec->vcall;
    bool done = true;
    if (exec->more && sm_ready(&exec->ring, 1)) {
        TRY(launch(exec));
        *moved = true;
    }
    if (!exec->active)
        return STRATA_OK;
    if (exec->workspace)
        TRY(advance_across_nodes(exec, moved, &done));
    if (vcall->local_left)
        TRY(vcall_node_advance(exec, index_bytes(exec), moved));
    if (done && !vcall->local_left) {
        sm_finish(&exec->ring, vcall->state->after);
        vcall->state->transfers_started = 0;
        exec->active = 0;
    }
    return STRATA_OK;
}

strata_status vcall_run(struct exec *exec, struct vcall *vcall, int spins)
{
    vcall_start(exec, vcall);
    if (exec->group->nodes > 1 || !sm_ready(&exec->ring, 1))
        return STRATA_OK;
    TRY(launch(exec));
    while (vcall->local_left) {
        bool moved = false;
        TRY(vcall_node_advance(exec, 0, &moved));
        if (moved)
            continue;
        if (spins-- <= 0)
            return STRATA_OK;
        sm_pool_prefetch(&exec->context->pool, SM_PREFETCH_IN_WAIT);
        cpu_relax();
    }
    sm_finish(&exec->ring, vcall->state->after);
    exec->active = 0;
    exec->vcall = NULL;
    return STRATA_OK;
}

strata_status vcall_take_over(struct exec *exec, struct vcall *vcall)
{
    const struct block_list *sends = &vcall->blocks[SENDS][LOCAL];
    for (int i = 0; i < sends->count; i++)
        sends->at[i].moved = sends->at[i].length = sends->at[i].bytes;
    vcall->streams_left = 0;
    vcall->state = &exec->lone;
    exec->vcall = vcall;
    exec->active = 1;
    return vcall_node_open(exec);
}

/* ---- About a v-call that gets nowhere ---- */

int vcall_awaited(const struct exec *exec)
{
    const struct block *block = vcall_node_awaited(exec->vcall, &(enum direction){SENDS});
    if (block)
        return block->rank;
    return exec->vcall->leader_limit ? leaders_awaited(exec) : -1;
}

/* Only a first message can be missing because of the counts. Others follow from what has come. */
bool vcall_has_sent(const struct exec *exec, uint64_t tag)
{
    const struct vcall *vcall = exec->vcall;
    int rank = exec->group->rank;
    if (tag == vcall_tag(exec, rank, CHANNEL_HEAD, 0, 0))
        return !vcall->remote[SENDS].left;
    return tag == vcall_tag(exec, rank, CHANNEL_LEADERS, 0, 0) && leaders_have_sent(exec);
}

strata_status vcall_check_local_counts(const struct exec *exec)
{
    enum direction direction;
    const struct block *block = vcall_node_awaited(exec->vcall, &direction);
    int self = exec->group->rank;
    if (!block ||
        sm_finished(&exec->ring, exec->group->local_of[block->rank]) < exec->vcall->state->after)
        return STRATA_OK;
    return direction == SENDS ? vcall_wrong_length(exec, self, block->rank, block->bytes, 0)
                              : vcall_wrong_length(exec, block->rank, self, 0, block->bytes);
}
