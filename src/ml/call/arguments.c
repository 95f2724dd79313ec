#include "ml/call/arguments.h"

#include "base/sized.h"
#include "ml/call/blocks.h"
#include "ml/call/prepare.h"
#include "ml/call/service.h"
#include "ml/call/uneven.h"

#include <stdlib.h>

/* The most messages that each leader may send for an allgatherv, before rounds of them pay. */
enum { MOST_LEADER_MESSAGES = 3 };

static bool allgatherv_is_vcall(const struct group *group, const struct prepared *keyed,
                                size_t largest)
{
    int largest_node = group->topology.tree.largest_node;
    if (keyed->algorithm_is_chosen || group->nodes - 1 > MOST_LEADER_MESSAGES * largest_node)
        return false;
    return group->nodes == 1 || largest_node == 1 ||
           largest <= vcall_leader_limit(group) / keyed->element;
}

static strata_status open_uneven(strata_team *team, const strata_call *call, struct task *task)
{
    const struct group *group = team->exec.group;
    bool gathers = call->collective == STRATA_ALLGATHERV;
    bool is_vcall = task->keyed->is_vcall;
    if (shares_counts(call->collective)) {
        size_t largest = identity_add_counts(
            &task->identity, gathers ? call->out_counts : call->in_counts, group->size);
        is_vcall = gathers && allgatherv_is_vcall(group, task->keyed, largest);
    }
    if (is_vcall || (!shares_counts(call->collective) && call->collective != STRATA_COLLECT))
        TRY(blocks_read(team, call, task->keyed, &task->vcall));
    return is_vcall ? STRATA_OK : uneven_prepare(team, call, task->keyed, &task->planned);
}

static strata_status open_even_vcall(strata_team *team, const strata_call *call, struct task *task)
{
    struct buffers buffers;
    strata_call resolved = *call;
    TRY(buffers_check(call, &task->keyed->buffers, &buffers));
    if (buffers.aliased && call->collective != STRATA_SCATTER)
        resolved.in = STRATA_IN_PLACE;
    return blocks_read(team, &resolved, task->keyed, &task->vcall);
}

/* In place, a reduce_scatter's result overwrites the first blocks of its input. That is safe as
 * long as each fragment takes the same part of every block, which only a vast team's do not. */
static strata_status stage_result(struct task *task)
{
    const struct selection *selection = &task->planned->selection;
    size_t bytes = task->planned->buffers.out_bytes;
    if (selection->shape.family != FAMILY_REDUCE_SCATTER || !task->buffers.aliased || !bytes ||
        selection->window == selection->tree->ranks)
        return STRATA_OK;
    task->staging = malloc(bytes);
    task->result = task->buffers.out;
    task->buffers.out = place_of(task->staging, NULL);
    return task->staging ? STRATA_OK : FAIL_NO_MEMORY("the result of a reduce_scatter");
}

static strata_status open_task(strata_team *team, const strata_call *call, struct task *task)
{
    struct call_key key;
    struct prepared *keyed;
    if (!strata_collective_name(call->collective))
        return FAIL(STRATA_ERR_ARGUMENT, "%d is not a collective", (int)call->collective);
    if (call->flags & ~(uint64_t)KNOWN_CALL_FLAGS)
        return REFUSE(call, "%#llx has a flag that this version lacks",
                      (unsigned long long)call->flags);
    TRY(key_of_call(call, &key, &task->user_op));
    TRY(prepare_by_key(team, key, &keyed));
    prepared_hold(task->keyed = keyed);
    task->identity = keyed->identity;
    if (keyed->buffers.has_gaps)
        TRY(open_uneven(team, call, task));
    else if (keyed->is_vcall)
        TRY(open_even_vcall(team, call, task));
    else
        task->planned = keyed;
    if (task->planned) {
        TRY(buffers_check(call, &task->planned->buffers, &task->buffers));
        TRY(stage_result(task));
    }
    return service_open(team, call, task);
}

strata_status task_open(strata_team *team, const strata_call *call, struct task *task)
{
    strata_call known;
    *task = (struct task){0};
    if (!call)
        return FAIL(STRATA_ERR_ARGUMENT, "the call is NULL");
    if (call->size != sizeof known) {
        TRY(SIZED_COPY(strata_call, &known, call));
        call = &known;
    }
    strata_status status = open_task(team, call, task);
    if (status != STRATA_OK)
        task_close(team, task);
    return status;
}

void task_close(strata_team *team, struct task *task)
{
    if (task->planned != task->keyed)
        prepared_release(task->planned);
    prepared_release(task->keyed);
    if (task->vcall)
        vcall_free(team->exec.context, task->vcall);
    if (task->service)
        service_close(task->service);
    if (task->staging)
        free(task->staging);
}

/* ---- Datatypes ---- */

static void visit_datatypes(const struct task *task, void (*visit)(strata_datatype *))
{
    const struct buffers *buffers = &task->buffers;
    if (task->vcall)
        blocks_visit_datatypes(task->vcall, visit);
    if (buffers->in.datatype)
        visit(buffers->in.datatype);
    if (buffers->out.datatype)
        visit(buffers->out.datatype);
}

static void hold(strata_datatype *datatype) { datatype_hold(datatype); }

void task_hold_datatypes(const struct task *task) { visit_datatypes(task, hold); }
void task_release_datatypes(const struct task *task)
{
    visit_datatypes(task, strata_datatype_free);
}
