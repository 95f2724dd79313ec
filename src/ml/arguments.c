/* Checking a call's arguments, and turning them into a task. */
#include "base/sized.h"
#include "ml/survey.h"

#include <stdlib.h>
#include <string.h>

#define REFUSE(call, format, ...)                                                                  \
    FAIL(STRATA_ERR_ARGUMENT, "%s: " format, strata_collective_name((call)->collective),           \
         __VA_ARGS__)

static bool is_uneven(strata_collective collective)
{
    return collective == STRATA_GATHERV || collective == STRATA_SCATTERV ||
           collective == STRATA_ALLGATHERV || collective == STRATA_COLLECT ||
           collective == STRATA_ALLTOALLV || collective == STRATA_REDUCE_SCATTERV;
}

static bool finds_root(const strata_call *call)
{
    return call->collective == STRATA_BROADCAST &&
           (call->root == STRATA_ROOT_HERE || call->root == STRATA_ROOT_UNKNOWN);
}

static bool in_place(const strata_call *call)
{
    return call->in == STRATA_IN_PLACE || (call->in && call->in == call->out);
}

static bool sends(const strata_team *team, const struct shape *shape)
{
    return !family_traits[shape->family].from_root || team->rank == shape->root;
}

static bool receives(const strata_team *team, const struct shape *shape)
{
    return !family_traits[shape->family].to_root || team->rank == shape->root;
}

/* ---- The shape ---- */

static strata_status to_bytes(const strata_call *call, size_t count, size_t times, size_t *bytes)
{
    size_t total;
    if (__builtin_mul_overflow(count, strata_type_size(call->type), bytes) ||
        __builtin_mul_overflow(*bytes, times, &total) || total > PTRDIFF_MAX)
        return REFUSE(call, "%zu elements are more than memory can hold", count);
    return STRATA_OK;
}

/* One side of a v-form. `lengths` has room for the offsets after it. */
static strata_status read_blocks(const strata_call *call, int ranks, const size_t *counts,
                                 const size_t *offsets, size_t *lengths, struct blocks *blocks,
                                 size_t *extent)
{
    size_t *starts = lengths + ranks;
    if (!counts)
        return REFUSE(call, "%s", "the counts are NULL");
    *blocks = (struct blocks){.lengths = lengths, .offsets = starts};
    *extent = 0;
    for (int rank = 0; rank < ranks; rank++) {
        starts[rank] = *extent;
        TRY(to_bytes(call, counts[rank], 1, &lengths[rank]));
        if (offsets && counts[rank])
            TRY(to_bytes(call, offsets[rank], 1, &starts[rank]));
        *extent = max_size(*extent, starts[rank] + lengths[rank]);
        if (*extent > PTRDIFF_MAX)
            return REFUSE(call, "the block of rank %d ends past what memory can hold", rank);
    }
    return STRATA_OK;
}

static strata_status read_vectors(const strata_team *team, const strata_call *call,
                                  struct task *task)
{
    struct shape *shape = &task->shape;
    struct extents *extents = &task->route->extents;
    const struct family_traits *traits = &family_traits[shape->family];
    bool mirrored = call->collective == STRATA_ALLTOALLV && call->in == STRATA_IN_PLACE;
    const size_t *in_offsets = traits->reduces ? NULL : call->in_offsets;
    task->vectors = calloc((size_t)team->size * TASK_VECTORS, sizeof *task->vectors);
    if (!task->vectors)
        return FAIL_NO_MEMORY("a call's counts");

    if (traits->in_blocks) {
        shape->in = (struct blocks){0};
        if (sends(team, shape))
            TRY(read_blocks(call, team->size, mirrored ? call->out_counts : call->in_counts,
                            mirrored ? call->out_offsets : in_offsets,
                            task_vector(team, task, IN_LENGTHS), &shape->in, &extents->in));
    }
    if (call->collective == STRATA_COLLECT) {
        shape->out = (struct blocks){.lengths = task_vector(team, task, OUT_LENGTHS),
                                     .offsets = task_vector(team, task, OUT_OFFSETS)};
    } else if (traits->out_blocks) {
        shape->out = (struct blocks){0};
        if (receives(team, shape))
            TRY(read_blocks(call, team->size, call->out_counts, call->out_offsets,
                            task_vector(team, task, OUT_LENGTHS), &shape->out, &extents->out));
    }
    return STRATA_OK;
}

/* Where the call gives no count of its own, or the data is in place, the vector has it. */
static void take_own_length(const strata_team *team, const strata_call *call, struct task *task)
{
    struct shape *shape = &task->shape;
    const struct family_traits *traits = &family_traits[shape->family];
    bool is_root = team->rank == shape->root;
    if (call->collective == STRATA_ALLGATHERV ||
        (call->collective == STRATA_GATHERV && is_root && call->in == STRATA_IN_PLACE))
        shape->in.bytes = block_bytes(&shape->out, team->rank);
    if (call->collective == STRATA_REDUCE_SCATTERV ||
        (call->collective == STRATA_SCATTERV && is_root && call->out == STRATA_IN_PLACE))
        shape->out.bytes = block_bytes(&shape->in, team->rank);
    if (!traits->in_blocks)
        task->route->extents.in = shape->in.bytes;
    if (!traits->out_blocks)
        task->route->extents.out = shape->out.bytes;
}

static bool reads_count(const strata_team *team, const strata_call *call)
{
    switch (call->collective) {
    case STRATA_BARRIER:
    case STRATA_ALLGATHERV:
    case STRATA_ALLTOALLV:
    case STRATA_REDUCE_SCATTERV: return false;
    case STRATA_GATHERV: return team->rank != call->root || call->in != STRATA_IN_PLACE;
    case STRATA_SCATTERV: return team->rank != call->root || call->out != STRATA_IN_PLACE;
    default: return true;
    }
}

static strata_status read_shape(const strata_team *team, const strata_call *call, struct task *task)
{
    enum family family = family_of(call->collective);
    const struct family_traits *traits = &family_traits[family];
    const struct op_reducer *reducer = &task->route->reducer;
    struct shape *shape = &task->shape;
    size_t ranks = (size_t)team->size;
    size_t bytes = 0;
    bool uneven = is_uneven(call->collective);
    bool has_blocks = !uneven && (traits->in_blocks || traits->out_blocks);
    if (reads_count(team, call))
        TRY(to_bytes(call, call->count, has_blocks ? ranks : 1, &bytes));

    *shape = shape_of(family, bytes, reducer->element_bytes, call->root);
    shape->exclusive = call->collective == STRATA_EXSCAN;
    shape->averages = reducer->averages;
    shape->ordered = traits->reduces && (!reducer->commutative ||
                                         (reducer->rounds && team->topology.settings.reproducible));
    shape->uneven = uneven;
    shape->in_place = family == FAMILY_ALLTOALL && in_place(call);
    if (uneven) {
        TRY(read_vectors(team, call, task));
        take_own_length(team, call, task);
        return STRATA_OK;
    }
    task->route->extents =
        (struct extents){.in = family != FAMILY_BROADCAST && sends(team, shape)
                                   ? bytes * (traits->in_blocks ? ranks : 1)
                                   : 0,
                         .out = receives(team, shape) && !(shape->exclusive && team->rank == 0)
                                    ? bytes * (traits->out_blocks ? ranks : 1)
                                    : 0};
    return STRATA_OK;
}

/* ---- The route ---- */

static strata_status check_scalars(const strata_team *team, const strata_call *call,
                                   struct op_reducer *reducer)
{
    enum family family = family_of(call->collective);
    if (family != FAMILY_BARRIER && strata_type_size(call->type) == 0)
        return REFUSE(call, "%#x is not a type", (unsigned)call->type);
    if (family_has_root(family) && (call->root < 0 || call->root >= team->size) &&
        !finds_root(call))
        return REFUSE(call, "root %d is not in this team of %d", call->root, team->size);
    if (!family_traits[family].reduces)
        return STRATA_OK;
    TRY(op_resolve(call->op, call->type, reducer));
    if (reducer->averages && family == FAMILY_SCAN)
        return FAIL(STRATA_ERR_UNSUPPORTED, "a scan cannot average");
    return STRATA_OK;
}

static void sign(const strata_team *team, const strata_call *call, struct task *task)
{
    struct route *route = task->route;
    struct call_summary *summary = &route->call.summary;
    enum family family = task->shape.family;
    const size_t *lengths =
        call->collective == STRATA_COLLECT ? NULL : shape_shared_lengths(&task->shape);
    *summary = (struct call_summary){.collective = call->collective};
    if (family != FAMILY_BARRIER) {
        summary->type = call->type;
        summary->count = task->shape.uneven ? 0 : call->count;
    }
    if (family_has_root(family))
        summary->root = finds_root(call) ? STRATA_ROOT_UNKNOWN : call->root;
    if (family_traits[family].reduces)
        summary->op = !route->reducer.user         ? call->op
                      : route->reducer.commutative ? SUMMARY_USER_OP
                                                   : SUMMARY_ORDERED_USER_OP;
    for (int rank = 0; lengths && rank < team->size; rank++) {
        summary->count += lengths[rank] / strata_type_size(call->type);
        route->signature = hash_word(route->signature, lengths[rank]);
        task->shape.bytes = max_size(task->shape.bytes, lengths[rank]);
    }
    for (int i = 0; i < SUMMARY_WORDS; i++)
        route->signature = hash_word(route->signature, route->call.words[i]);
}

static strata_status find_route(strata_team *team, const strata_call *call, struct task *task)
{
    bool cached = !is_uneven(call->collective) && !finds_root(call);
    struct route_key key = route_key_of(call);
    task->route = cached ? route_find(&team->routes, key) : NULL;
    if (task->route) {
        struct op_reducer current; /* a user's op may have been freed since */
        route_hold(task->route);
        return task->route->reducer.user ? op_resolve(call->op, call->type, &current) : STRATA_OK;
    }
    task->route = route_new();
    if (!task->route)
        return FAIL_NO_MEMORY("a call");
    task->route->key = key;
    TRY(check_scalars(team, call, &task->route->reducer));
    TRY(read_shape(team, call, task));
    sign(team, call, task);
    /* A surveyed call is scheduled later, but by then it is too late for a host to fall back. */
    TRY(survey_is_needed(&task->route->call.summary)
            ? selection_check(&team->topology, &task->shape)
            : route_select(team, task->route, &task->shape));
    if (cached)
        route_remember(&team->routes, task->route);
    return STRATA_OK;
}

/* ---- The buffers ---- */

static char *own_block(const strata_team *team, const void *buffer, const struct blocks *blocks)
{
    bool valid = buffer && buffer != STRATA_IN_PLACE;
    return valid ? (char *)buffer + block_offset(blocks, team->rank) : NULL;
}

/* Points the task at its data, and says whether `in` and `out` are meant to be the same memory. */
static bool place_buffers(const strata_team *team, const strata_call *call,
                          const struct shape *shape, struct task *task)
{
    const struct family_traits *traits = &family_traits[shape->family];
    task->in = call->in;
    task->out = call->out;
    if (shape->family == FAMILY_BROADCAST) {
        task->in = task->out;
    } else if (shape->family == FAMILY_SCATTER) {
        if (call->out == STRATA_IN_PLACE && sends(team, shape))
            task->out = own_block(team, call->in, &shape->in);
        return task->out == own_block(team, call->in, &shape->in);
    } else if (!receives(team, shape) || call->collective == STRATA_COLLECT) {
        return false;
    } else if (traits->out_blocks && !traits->in_blocks) {
        if (call->in == STRATA_IN_PLACE)
            task->in = own_block(team, call->out, &shape->out);
        return task->in == own_block(team, call->out, &shape->out);
    } else if (in_place(call)) {
        task->in = call->out;
        if (shape->family == FAMILY_REDUCE_SCATTER) {
            task->result = call->out;
            task->out = own_block(team, call->out, &shape->in);
        }
        return true;
    }
    return false;
}

static strata_status check_buffer(const strata_call *call, const char *name, const void *buffer,
                                  size_t extent)
{
    if (extent && !buffer)
        return REFUSE(call, "%s is NULL", name);
    if (extent && buffer == STRATA_IN_PLACE)
        return REFUSE(call, "%s cannot be STRATA_IN_PLACE on this rank", name);
    return STRATA_OK;
}

static strata_status open_task(strata_team *team, const strata_call *call, struct task *task)
{
    if (!strata_collective_name(call->collective))
        return FAIL(STRATA_ERR_ARGUMENT, "%d is not a collective", (int)call->collective);
    TRY(find_route(team, call, task));
    struct extents extents = task->route->extents;
    bool surveys = survey_is_needed(&task->route->call.summary);
    const struct shape *shape = surveys ? &task->shape : &task->route->selection.shape;
    bool aliased = place_buffers(team, call, shape, task);
    if (call->collective == STRATA_COLLECT) {
        extents.out = task->capacity = call->capacity;
        task->counts = call->counts;
    }
    task->claims_root = call->root == STRATA_ROOT_HERE;
    TRY(check_buffer(call, shape->family == FAMILY_BROADCAST ? "data" : "out", task->out,
                     extents.out));
    TRY(check_buffer(call, "in", task->in, extents.in));
    if (!aliased && !shape->uneven && extents_overlap(extents, task->in, task->out))
        return REFUSE(call, "%s", "in and out overlap");
    return STRATA_OK;
}

strata_status task_open(strata_team *team, const strata_call *call, struct task *task)
{
    strata_call known;
    *task = (struct task){0};
    if (!call)
        return FAIL(STRATA_ERR_ARGUMENT, "the call is NULL");
    TRY(SIZED_COPY(strata_call, &known, call));
    strata_status status = open_task(team, &known, task);
    if (status != STRATA_OK)
        task_close(task);
    return status;
}

void task_close(struct task *task)
{
    route_release(task->route);
    free(task->vectors);
}
