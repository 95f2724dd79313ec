#include "ml/survey.h"

#include <string.h>

bool survey_compares_counts(const struct call_summary *call)
{
    return call->collective == STRATA_GATHERV || call->collective == STRATA_SCATTERV ||
           call->collective == STRATA_ALLTOALLV;
}

bool survey_is_needed(const struct call_summary *call)
{
    return survey_compares_counts(call) || call->collective == STRATA_COLLECT ||
           call->root == STRATA_ROOT_UNKNOWN;
}

static void merge_surveys(const void *left, void *right, size_t count, strata_type type,
                          void *context)
{
    (void)count, (void)type, (void)context;
    const struct survey *earlier = left;
    struct survey *later = right;
    struct survey merged = earlier->receiver ? *earlier : *later;
    merged.largest = earlier->largest > later->largest ? earlier->largest : later->largest;
    merged.balance = earlier->balance + later->balance;
    *later = merged;
}

static strata_status start_errand(strata_team *team, enum errand errand, const void *in, void *out)
{
    static const struct {
        enum family family;
        size_t bytes;
    } errands[ERRANDS] = {
        [ERRAND_BARRIER] = {FAMILY_BARRIER, 0},
        [ERRAND_SURVEY] = {FAMILY_ALLREDUCE, sizeof(struct survey)},
        [ERRAND_LENGTHS] = {FAMILY_ALLGATHER, 2 * sizeof(size_t)},
        [ERRAND_COUNTS] = {FAMILY_ALLTOALL, sizeof(size_t)},
    };
    if (!team->errands[errand]) {
        size_t bytes = errands[errand].bytes;
        struct shape shape = shape_of(errands[errand].family, bytes, bytes, 0);
        struct route *route = route_new();
        if (!route)
            return FAIL_NO_MEMORY("a call");
        route->reducer = (struct op_reducer){
            .user = merge_surveys, .element_bytes = bytes, .type = STRATA_OPAQUE(bytes)};
        strata_status status = route_select(team, route, &shape);
        if (status != STRATA_OK) {
            route_release(route);
            return status;
        }
        team->errands[errand] = route;
    }
    executor_start(team, team->errands[errand], in, out);
    return STRATA_OK;
}

strata_status survey_start_barrier(strata_team *team)
{
    return start_errand(team, ERRAND_BARRIER, NULL, NULL);
}

static size_t sent_to(const struct shape *shape, int rank)
{
    bool sends = !family_traits[shape->family].to_root || rank == shape->root;
    return sends ? block_bytes(&shape->in, rank) : 0;
}

static size_t expected_from(const struct shape *shape, int rank)
{
    bool receives = !family_traits[shape->family].from_root || rank == shape->root;
    return receives ? block_bytes(&shape->out, rank) : 0;
}

strata_status survey_start_counts(strata_team *team, struct task *task)
{
    size_t *sent = task_vector(team, task, SPARE_TOO);
    for (int rank = 0; rank < team->size; rank++)
        sent[rank] = sent_to(&task->shape, rank);
    return start_errand(team, ERRAND_COUNTS, sent, task_vector(team, task, SPARE));
}

static uint64_t block_hash(int sender, int receiver, size_t bytes)
{
    uint64_t pair = hash_word((uint64_t)sender << 32, (uint64_t)receiver);
    return bytes ? hash_word(hash_word(pair, bytes), pair) : 0;
}

static struct survey survey_of_blocks(const strata_team *team, const struct task *task)
{
    const size_t *told = team->topology.settings.strict ? task_vector(team, task, SPARE) : NULL;
    struct survey survey = {0};
    for (int rank = 0; rank < team->size; rank++) {
        size_t sent = sent_to(&task->shape, rank);
        size_t expected = expected_from(&task->shape, rank);
        survey.largest = max_size(survey.largest, sent);
        survey.balance +=
            block_hash(team->rank, rank, sent) - block_hash(rank, team->rank, expected);
        if (told && told[rank] != expected && !survey.receiver)
            survey = (struct survey){survey.largest, survey.balance, (uint64_t)team->rank + 1,
                                     (uint64_t)rank, told[rank],     expected};
    }
    return survey;
}

strata_status survey_start(strata_team *team, struct task *task)
{
    const struct call_summary *call = &task->route->call.summary;
    if (call->collective == STRATA_COLLECT) {
        size_t *pairs = task_vector(team, task, SPARE);
        size_t *own = pairs + 2 * (size_t)team->rank;
        own[0] = task->shape.in.bytes;
        own[1] = task->capacity;
        return start_errand(team, ERRAND_LENGTHS, own, pairs);
    }
    if (survey_compares_counts(call))
        task->survey = survey_of_blocks(team, task);
    else
        task->survey = (struct survey){.largest = task->claims_root ? (uint64_t)team->rank + 1 : 0,
                                       .balance = task->claims_root};
    return start_errand(team, ERRAND_SURVEY, &task->survey, &task->survey);
}

static strata_status conclude_collect(const strata_team *team, struct task *task, size_t element)
{
    const size_t *pairs = task_vector(team, task, SPARE);
    size_t *lengths = task_vector(team, task, OUT_LENGTHS);
    size_t *offsets = task_vector(team, task, OUT_OFFSETS);
    size_t total = 0;
    task->shape.bytes = 0;
    for (size_t rank = 0; rank < (size_t)team->size; rank++) {
        offsets[rank] = total;
        lengths[rank] = pairs[2 * rank];
        total = min_size(total, SIZE_MAX - lengths[rank]) + lengths[rank];
        task->shape.bytes = max_size(task->shape.bytes, lengths[rank]);
        if (task->counts)
            task->counts[rank] = lengths[rank] / element;
    }
    for (size_t rank = 0; rank < (size_t)team->size; rank++)
        if (pairs[2 * rank + 1] < total / element)
            return FAIL(STRATA_ERR_ARGUMENT,
                        "collect: the ranks give %zu elements, but rank %zu has room for %zu",
                        total / element, rank, pairs[2 * rank + 1]);
    task->route->extents.out = total;
    return STRATA_OK;
}

static strata_status conclude_blocks(const strata_team *team, struct task *task, size_t element)
{
    const struct survey *survey = &task->survey;
    const char *name = strata_collective_name(task->route->call.summary.collective);
    unsigned long long number = team->calls;
    if (survey->receiver)
        return FAIL(STRATA_ERR_MISMATCH,
                    "mismatch in call %llu: in %s, rank %d sends %zu elements to rank %d, which "
                    "expects %zu",
                    number, name, (int)survey->sender, (size_t)survey->sent / element,
                    (int)survey->receiver - 1, (size_t)survey->expected / element);
    if (survey->balance)
        return FAIL(STRATA_ERR_MISMATCH,
                    "mismatch in call %llu: in %s, some rank sends another count than its receiver "
                    "expects; STRATA_STRICT=1 names them",
                    number, name);
    task->shape.bytes = survey->largest;
    return STRATA_OK;
}

strata_status survey_conclude(strata_team *team, struct task *task)
{
    const struct call_summary *call = &task->route->call.summary;
    if (call->collective == STRATA_COLLECT)
        return conclude_collect(team, task, strata_type_size(call->type));
    if (survey_compares_counts(call))
        return conclude_blocks(team, task, strata_type_size(call->type));
    if (task->survey.balance != 1)
        return FAIL(STRATA_ERR_MISMATCH,
                    "mismatch in call %llu: %d ranks passed STRATA_ROOT_HERE to a broadcast, which "
                    "takes exactly one",
                    (unsigned long long)team->calls, (int)task->survey.balance);
    task->shape.root = (int)task->survey.largest - 1;
    return STRATA_OK;
}
