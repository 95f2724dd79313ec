#include "ml/call/service.h"

#include "ml/call/blocks.h"
#include "ml/call/prepare.h"
#include "ml/call/uneven.h"
#include "ml/exec/pipeline.h"

#include <inttypes.h>
#include <stdlib.h>

/* What the ranks reduce in the exchange. */
struct findings {
    uint64_t largest; /* block; or the root that claims a broadcast, plus 1 */
    uint64_t balance; /* hashes of blocks sent, less those expected; or the number of roots */
    /* In strict mode, a receiver that expects the wrong length, plus 1, and what is wrong. */
    uint64_t receiver, sender, sent, expected;
};

struct service {
    enum { EXCHANGE_NOTHING, EXCHANGE_ROOT, EXCHANGE_LENGTHS, EXCHANGE_BLOCKS } exchanges;
    struct prepared *running; /* held, as the cache may drop it */
    struct findings findings;
    bool claims_root;
    size_t capacity, *counts; /* a collect's */
    size_t vectors[];         /* by rank, in the places below; a collect has pairs instead */
};

enum { SENT, EXPECTED, TOLD, SERVICE_VECTORS };

static size_t *vector_of(const strata_team *team, const struct task *task, int which)
{
    return task->service->vectors + (size_t)which * (size_t)team->exec.group->size;
}

strata_status service_open(strata_team *team, const strata_call *call, struct task *task)
{
    bool strict = team_settings(team)->strict;
    int exchanges = EXCHANGE_NOTHING;
    if (task->identity.call.summary.root == STRATA_ROOT_UNKNOWN)
        exchanges = EXCHANGE_ROOT;
    else if (call->collective == STRATA_COLLECT)
        exchanges = EXCHANGE_LENGTHS;
    else if (task->vcall && task->keyed->buffers.has_gaps && (strict || task->planned) &&
             !shares_counts(call->collective))
        exchanges = EXCHANGE_BLOCKS;
    if (!exchanges && !strict)
        return STRATA_OK;
    size_t entries =
        exchanges >= EXCHANGE_LENGTHS ? (size_t)team->exec.group->size * SERVICE_VECTORS : 0;
    struct service *service = task->service = calloc(1, sizeof *service + entries * sizeof(size_t));
    if (!service)
        return FAIL_NO_MEMORY("a call");
    service->exchanges = exchanges;
    service->claims_root = call->root == STRATA_ROOT_HERE;
    service->capacity = call->capacity;
    service->counts = call->counts;
    if (exchanges == EXCHANGE_BLOCKS) {
        blocks_sum_by_rank(task->vcall, SENDS, vector_of(team, task, SENT));
        blocks_sum_by_rank(task->vcall, RECEIVES, vector_of(team, task, EXPECTED));
    }
    return STRATA_OK;
}

void service_close(struct service *service)
{
    if (service)
        prepared_release(service->running);
    free(service);
}

/* ---- Starting ---- */

static void merge_findings(const void *left, void *right, size_t count, strata_type type,
                           void *context)
{
    (void)count, (void)type, (void)context;
    const struct findings *earlier = left;
    struct findings *later = right;
    struct findings merged = earlier->receiver ? *earlier : *later;
    merged.largest = earlier->largest > later->largest ? earlier->largest : later->largest;
    merged.balance = earlier->balance + later->balance;
    *later = merged;
}

static strata_status hold_by_key(strata_team *team, struct service *service, struct call_key key)
{
    struct prepared *prepared;
    TRY(prepare_by_key(team, key, &prepared));
    prepared_hold(prepared);
    prepared_release(service->running);
    service->running = prepared;
    return STRATA_OK;
}

static strata_status start(strata_team *team, struct service *service, strata_collective collective,
                           size_t bytes, const void *in, void *out)
{
    static const struct op_reducer merging = {.user = merge_findings,
                                              .element_bytes = sizeof(struct findings),
                                              .type = STRATA_OPAQUE(sizeof(struct findings))};
    TRY(hold_by_key(team, service,
                    call_key(collective, 1, STRATA_OPAQUE(bytes), SUMMARY_USER_OP, 0, 0)));
    return pipeline_start(&team->exec, service->running, &merging, place_of(in, NULL),
                          place_of(out, NULL));
}

static uint64_t block_hash(int sender, int receiver, size_t bytes)
{
    uint64_t pair = hash_word((uint64_t)sender << 32, (uint64_t)receiver);
    return bytes ? hash_word(hash_word(pair, bytes), pair) : 0;
}

static struct findings findings_of_blocks(const strata_team *team, const struct task *task)
{
    const size_t *sent = vector_of(team, task, SENT), *expected = vector_of(team, task, EXPECTED);
    const size_t *told = team_settings(team)->strict ? vector_of(team, task, TOLD) : expected;
    int self = team->exec.group->rank;
    struct findings found = {0};
    for (int rank = 0; rank < team->exec.group->size; rank++) {
        found.largest = max_size(found.largest, sent[rank]);
        found.balance +=
            block_hash(self, rank, sent[rank]) - block_hash(rank, self, expected[rank]);
        if (told[rank] != expected[rank] && !found.receiver)
            found = (struct findings){found.largest,  found.balance, (uint64_t)self + 1,
                                      (uint64_t)rank, told[rank],    expected[rank]};
    }
    return found;
}

static strata_status start_exchange(strata_team *team, struct task *task)
{
    struct service *service = task->service;
    size_t rank = (size_t)team->exec.group->rank;
    if (service->exchanges == EXCHANGE_LENGTHS) {
        size_t *own = service->vectors + 2 * rank;
        own[0] = task->planned->buffers.in_bytes;
        own[1] = service->capacity;
        return start(team, service, STRATA_ALLGATHER, 2 * sizeof *own, own, service->vectors);
    }
    if (service->exchanges == EXCHANGE_BLOCKS)
        service->findings = findings_of_blocks(team, task);
    else
        service->findings = (struct findings){.largest = service->claims_root ? rank + 1 : 0,
                                              .balance = service->claims_root};
    return start(team, service, STRATA_ALLREDUCE, sizeof service->findings, &service->findings,
                 &service->findings);
}

bool service_has_phase(const strata_team *team, const struct task *task)
{
    if (task->phase == PHASE_EXCHANGE)
        return task->service->exchanges;
    return team_settings(team)->strict &&
           (task->phase == PHASE_BARRIER || task->service->exchanges == EXCHANGE_BLOCKS);
}

strata_status service_start(strata_team *team, struct task *task)
{
    /* The call is in the signature already, so nobody passes this barrier unless all agree. */
    if (task->phase == PHASE_BARRIER)
        return start(team, task->service, STRATA_BARRIER, 1, NULL, NULL);
    if (task->phase == PHASE_COUNTS)
        return start(team, task->service, STRATA_ALLTOALL, sizeof(size_t),
                     vector_of(team, task, SENT), vector_of(team, task, TOLD));
    return start_exchange(team, task);
}

/* ---- Concluding ---- */

static strata_status select_for(strata_team *team, struct prepared *planned, size_t largest)
{
    struct shape shape = planned->selection.shape;
    shape.bytes = largest;
    return prepared_select(planned, team->exec.group, &shape);
}

static strata_status conclude_lengths(strata_team *team, struct task *task)
{
    const struct group *group = team->exec.group;
    const size_t *pairs = task->service->vectors;
    size_t *lengths = uneven_vector(group, task->planned, OUT_LENGTHS);
    size_t *offsets = uneven_vector(group, task->planned, OUT_OFFSETS);
    size_t element = task->planned->element, total = 0, largest = 0;
    for (size_t rank = 0; rank < (size_t)group->size; rank++) {
        offsets[rank] = total;
        lengths[rank] = pairs[2 * rank];
        total = min_size(total, SIZE_MAX - lengths[rank]) + lengths[rank];
        largest = max_size(largest, lengths[rank]);
        if (task->service->counts)
            task->service->counts[rank] = lengths[rank] / element;
    }
    for (size_t rank = 0; rank < (size_t)group->size; rank++)
        if (pairs[2 * rank + 1] < total / element)
            return FAIL(STRATA_ERR_ARGUMENT,
                        "collect: the ranks give %zu elements, but rank %zu has room for %zu",
                        total / element, rank, pairs[2 * rank + 1]);
    task->planned->buffers.out_bytes = total;
    return select_for(team, task->planned, largest);
}

static strata_status conclude_blocks(strata_team *team, struct task *task,
                                     struct prepared **planned)
{
    const struct findings *found = &task->service->findings;
    if (found->receiver)
        return vcall_name_counts(&team->exec, task->keyed, (int)found->sender,
                                 (int)found->receiver - 1, found->sent, found->expected);
    /* Plans need both ends of every block to agree. A v-call accepts or names those that do not. */
    if (found->balance)
        *planned = NULL;
    return *planned ? select_for(team, *planned, found->largest) : STRATA_OK;
}

static strata_status conclude_root(strata_team *team, struct task *task, struct prepared **planned)
{
    struct service *service = task->service;
    struct call_key key = task->keyed->key;
    if (service->findings.balance != 1)
        return FAIL(STRATA_ERR_MISMATCH,
                    "mismatch in call %" PRIu64 ": %d ranks passed STRATA_ROOT_HERE to a "
                    "broadcast, which takes exactly one",
                    team->exec.calls, (int)service->findings.balance);
    key.root_and_collective =
        (service->findings.largest - 1) << 32 | (uint32_t)key.root_and_collective;
    TRY(hold_by_key(team, service, key));
    *planned = service->running;
    return STRATA_OK;
}

strata_status service_conclude(strata_team *team, struct task *task, struct prepared **planned)
{
    switch (task->service->exchanges) {
    case EXCHANGE_ROOT: return conclude_root(team, task, planned);
    case EXCHANGE_LENGTHS: return conclude_lengths(team, task);
    case EXCHANGE_BLOCKS: return conclude_blocks(team, task, planned);
    default: return STRATA_OK;
    }
}
