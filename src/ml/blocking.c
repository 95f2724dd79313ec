/* The blocking calls. On a team with nothing queued they run on the caller's thread, without a
 * lock; a small one that was made before goes straight to its cached program. */
#include "ml/request.h"
#include "ml/waiter.h"

static __attribute__((noinline)) strata_status run_checked(strata_team *team,
                                                           const strata_call *call)
{
    if (!team)
        return FAIL(STRATA_ERR_ARGUMENT, "the team is NULL");
    requests_drain(team);
    TRY(team_status(team));
    struct task task;
    strata_status status = task_open(team, call, &task);
    if (status != STRATA_OK)
        return status == STRATA_ERR_RESOURCE ? team_fail(team, status) : status;
    status = task_complete(team, &task);
    task_close(&task);
    return status;
}

static __attribute__((noinline)) strata_status finish_quick(strata_team *team, struct route *route)
{
    struct task task = {.route = route, .phase = PHASE_DATA};
    return task_complete(team, &task);
}

static inline bool is_buffer(const void *pointer, size_t extent)
{
    return (uintptr_t)pointer > (uintptr_t)STRATA_IN_PLACE || extent == 0;
}

static inline __attribute__((always_inline)) strata_status run(strata_team *team,
                                                               const strata_call *call)
{
    if (UNLIKELY(!team || atomic_load_explicit(&team->queued, memory_order_acquire) ||
                 team->failure != STRATA_OK))
        return run_checked(team, call);
    struct route *route = route_find(&team->routes, route_key_of(call));
    if (UNLIKELY(!route || !route->quick || route->always_checked))
        return run_checked(team, call);

    void *out = call->out;
    const void *in = call->in;
    if (route->one_buffer || (route->may_alias && (in == STRATA_IN_PLACE || in == out)))
        in = out;
    else if (UNLIKELY(!is_buffer(in, route->extents.in) ||
                      extents_overlap(route->extents, in, out)))
        return run_checked(team, call);
    if (UNLIKELY(!is_buffer(out, route->extents.out)))
        return run_checked(team, call);

    team_begin_call(team, route);
    return LIKELY(executor_run_quick(team, route, in, out)) ? STRATA_OK : finish_quick(team, route);
}

strata_status strata_run(strata_team *team, const strata_call *call)
{
    bool usual =
        call && call->size == sizeof *call && (unsigned)call->collective <= STRATA_REDUCE_SCATTERV;
    return LIKELY(usual) ? run(team, call) : run_checked(team, call);
}

#define RUN(...) strata_run(team, &STRATA_CALL(__VA_ARGS__))

strata_status strata_barrier(strata_team *team) { return RUN(STRATA_BARRIER); }

strata_status strata_broadcast(strata_team *team, void *data, size_t count, strata_type type,
                               int root)
{
    return RUN(STRATA_BROADCAST, .out = data, .count = count, .type = type, .root = root);
}

strata_status strata_reduce(strata_team *team, const void *in, void *out, size_t count,
                            strata_type type, strata_op op, int root)
{
    return RUN(STRATA_REDUCE, .in = in, .out = out, .count = count, .type = type, .op = op,
               .root = root);
}

strata_status strata_allreduce(strata_team *team, const void *in, void *out, size_t count,
                               strata_type type, strata_op op)
{
    return RUN(STRATA_ALLREDUCE, .in = in, .out = out, .count = count, .type = type, .op = op);
}

strata_status strata_scan(strata_team *team, const void *in, void *out, size_t count,
                          strata_type type, strata_op op)
{
    return RUN(STRATA_SCAN, .in = in, .out = out, .count = count, .type = type, .op = op);
}

strata_status strata_exscan(strata_team *team, const void *in, void *out, size_t count,
                            strata_type type, strata_op op)
{
    return RUN(STRATA_EXSCAN, .in = in, .out = out, .count = count, .type = type, .op = op);
}

strata_status strata_gather(strata_team *team, const void *in, void *out, size_t count,
                            strata_type type, int root)
{
    return RUN(STRATA_GATHER, .in = in, .out = out, .count = count, .type = type, .root = root);
}

strata_status strata_gatherv(strata_team *team, const void *in, size_t count, void *out,
                             const size_t *out_counts, const size_t *out_offsets, strata_type type,
                             int root)
{
    return RUN(STRATA_GATHERV, .in = in, .count = count, .out = out, .out_counts = out_counts,
               .out_offsets = out_offsets, .type = type, .root = root);
}

strata_status strata_scatter(strata_team *team, const void *in, void *out, size_t count,
                             strata_type type, int root)
{
    return RUN(STRATA_SCATTER, .in = in, .out = out, .count = count, .type = type, .root = root);
}

strata_status strata_scatterv(strata_team *team, const void *in, const size_t *in_counts,
                              const size_t *in_offsets, void *out, size_t count, strata_type type,
                              int root)
{
    return RUN(STRATA_SCATTERV, .in = in, .in_counts = in_counts, .in_offsets = in_offsets,
               .out = out, .count = count, .type = type, .root = root);
}

strata_status strata_allgather(strata_team *team, const void *in, void *out, size_t count,
                               strata_type type)
{
    return RUN(STRATA_ALLGATHER, .in = in, .out = out, .count = count, .type = type);
}

strata_status strata_allgatherv(strata_team *team, const void *in, void *out,
                                const size_t *out_counts, const size_t *out_offsets,
                                strata_type type)
{
    return RUN(STRATA_ALLGATHERV, .in = in, .out = out, .out_counts = out_counts,
               .out_offsets = out_offsets, .type = type);
}

strata_status strata_collect(strata_team *team, const void *in, size_t count, void *out,
                             size_t capacity, size_t *counts, strata_type type)
{
    return RUN(STRATA_COLLECT, .in = in, .count = count, .out = out, .capacity = capacity,
               .counts = counts, .type = type);
}

strata_status strata_alltoall(strata_team *team, const void *in, void *out, size_t count,
                              strata_type type)
{
    return RUN(STRATA_ALLTOALL, .in = in, .out = out, .count = count, .type = type);
}

strata_status strata_alltoallv(strata_team *team, const void *in, const size_t *in_counts,
                               const size_t *in_offsets, void *out, const size_t *out_counts,
                               const size_t *out_offsets, strata_type type)
{
    return RUN(STRATA_ALLTOALLV, .in = in, .in_counts = in_counts, .in_offsets = in_offsets,
               .out = out, .out_counts = out_counts, .out_offsets = out_offsets, .type = type);
}

strata_status strata_reduce_scatter(strata_team *team, const void *in, void *out, size_t count,
                                    strata_type type, strata_op op)
{
    return RUN(STRATA_REDUCE_SCATTER, .in = in, .out = out, .count = count, .type = type, .op = op);
}

strata_status strata_reduce_scatterv(strata_team *team, const void *in, const size_t *in_counts,
                                     void *out, strata_type type, strata_op op)
{
    return RUN(STRATA_REDUCE_SCATTERV, .in = in, .in_counts = in_counts, .out = out, .type = type,
               .op = op);
}
