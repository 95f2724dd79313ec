/* Every form of every collective, made from the table in shared/signatures.h.
 *
 * A blocking call with predefined types on a cached communicator goes straight to Strata. Every
 * other call takes the general path, and so does one that Strata refuses: a refusal has touched
 * nothing and a failed team repeats its error, so trying again is safe, and errors are handled in
 * one place. Both paths make the same Strata call, so ranks need not take the same one. */
#include "preload/comms.h"
#include "preload/job.h"
#include "preload/progress.h"
#include "preload/requests.h"
#include "preload/tables.h"
#include "shared/report.h"
#include "shared/run.h"

/* ---- The straight path -------------------------------------------------------------------- */

/* The collective is a constant in each caller, so only its own lines remain. */
#define INLINE static inline __attribute__((always_inline))

/* Each gives false if the call needs the general path. */
INLINE bool bytes_of(const struct embed_buffer *buffer, size_t *bytes)
{
    size_t size =
        atomic_load_explicit(&embed_type_find(buffer->type)->plain_bytes, memory_order_relaxed);
    *bytes = size * (size_t)buffer->count;
    return size && (uint64_t)buffer->count <= INT32_MAX && buffer->base != MPI_IN_PLACE;
}

/* Strata gives negative roots a meaning that MPI does not. */
INLINE bool broadcast(strata_team *team, const struct embed_args *args)
{
    size_t bytes;
    return args->root >= 0 && bytes_of(&args->recv, &bytes) &&
           !strata_broadcast(team, (void *)args->recv.base, bytes, STRATA_BYTE, args->root);
}

INLINE bool copy(strata_team *team, const struct embed_args *args)
{
    const void *in = args->send.base;
    void *out = (void *)args->recv.base;
    size_t bytes;
    if (in == MPI_IN_PLACE || args->send.count != args->recv.count ||
        args->send.type != args->recv.type || !bytes_of(&args->recv, &bytes))
        return false;
    switch (args->collective) {
    case STRATA_GATHER: return !strata_gather(team, in, out, bytes, STRATA_BYTE, args->root);
    case STRATA_SCATTER: return !strata_scatter(team, in, out, bytes, STRATA_BYTE, args->root);
    case STRATA_ALLGATHER: return !strata_allgather(team, in, out, bytes, STRATA_BYTE);
    default: return !strata_alltoall(team, in, out, bytes, STRATA_BYTE);
    }
}

INLINE bool reduce(strata_team *team, const struct embed_args *args)
{
    const struct embed_type *mpi_type = embed_type_find(args->recv.type);
    const struct embed_op *mpi_op = embed_op_find(args->op);
    strata_type type = atomic_load_explicit(&mpi_type->reduces_as, memory_order_relaxed);
    strata_op op = mpi_op->op;
    const void *in = args->send.base == MPI_IN_PLACE ? STRATA_IN_PLACE : args->send.base;
    void *out = (void *)args->recv.base;
    size_t count = (size_t)args->recv.count;
    if (!type || !embed_op_takes(mpi_op, mpi_type) || args->recv.count < 0 || out == MPI_IN_PLACE)
        return false;
    switch (args->collective) {
    case STRATA_REDUCE: return !strata_reduce(team, in, out, count, type, op, args->root);
    case STRATA_ALLREDUCE: return !strata_allreduce(team, in, out, count, type, op);
    case STRATA_SCAN: return !strata_scan(team, in, out, count, type, op);
    case STRATA_EXSCAN: return !strata_exscan(team, in, out, count, type, op);
    default: return !strata_reduce_scatter(team, in, out, count, type, op);
    }
}

INLINE bool ran_straight(const struct embed_args *args)
{
    const struct embed_comm *record = comms_cached(args->comm);
    if (!record || !record->team || !embed_direct(args->collective))
        return false;
    switch (args->collective) {
    case STRATA_BARRIER: return !strata_barrier(record->team);
    case STRATA_BROADCAST: return broadcast(record->team, args);
    case STRATA_GATHER:
    case STRATA_SCATTER:
    case STRATA_ALLGATHER:
    case STRATA_ALLTOALL: return copy(record->team, args);
    case STRATA_REDUCE:
    case STRATA_ALLREDUCE:
    case STRATA_SCAN:
    case STRATA_EXSCAN:
    case STRATA_REDUCE_SCATTER: return reduce(record->team, args);
    default: return false;
    }
}

/* After the call, so that no peer waits meanwhile. */
INLINE int served(void)
{
    progress_host_now_and_then();
    return MPI_SUCCESS;
}

/* ---- The general path --------------------------------------------------------------------- */

/* A communicator whose making we did not see gets its record now. Returns an error that a handler
 * has had, or EMBED_FALL_BACK. */
static int find_record(const struct embed_args *args, struct embed_comm **record)
{
    if (!job.running)
        return EMBED_FALL_BACK;
    *record = comms_find(args->comm);
    if (*record)
        return MPI_SUCCESS;
    if (!args->comm || args->comm == pmpi.no_comm)
        return embed_fall_back(args->collective, EMBED_BAD_ARGUMENT);
    int error = pmpi.Comm_size(args->comm, &(int){0});
    if (!error && !(*record = comms_add(args->comm, EMBED_NO_ID)))
        error = job_raise(args->comm, embed_no_memory("the record of a communicator"));
    return error;
}

static int run(struct embed_comm *record, const struct embed_args *args)
{
    bool excluded = args->op && progress_exclude_thread();
    int error = embed_run(record, args);
    if (excluded)
        progress_admit_thread();
    return error;
}

/* Returns as find_record does. `request` is NULL for a blocking call. */
static int serve(const struct embed_args *args, enum embed_mode mode, MPI_Request *request)
{
    struct embed_comm *record = comms_cached(args->comm);
    int error = record ? MPI_SUCCESS : find_record(args, &record);
    if (error)
        return error;
    if (mode == EMBED_BLOCKING)
        error = run(record, args);
    else if (request)
        error = requests_make(record, args, mode, request);
    else
        error = embed_fall_back(args->collective, EMBED_BAD_ARGUMENT);
    if (!error)
        return served();
    return error == EMBED_FALL_BACK ? error : job_raise(args->comm, error);
}

/* ---- The functions ------------------------------------------------------------------------ */

#define ARGS(which, SIGNATURE, C, D)                                                               \
    (&(const struct embed_args){                                                                   \
        .collective = (which), .large = sizeof(C) > sizeof(int), SIGNATURE(AS_FIELD, C, D)})

#define BLOCKING(name, collective, SIGNATURE, C, D)                                                \
    static int serve_##name(SIGNATURE(AS_PARAMETER, C, D))                                         \
    {                                                                                              \
        if (ran_straight(ARGS(collective, SIGNATURE, C, D)))                                       \
            return served();                                                                       \
        int error = serve(ARGS(collective, SIGNATURE, C, D), EMBED_BLOCKING, NULL);                \
        return error == EMBED_FALL_BACK ? HOST(name)(SIGNATURE(AS_ARGUMENT, C, D)) : error;        \
    }

#define NONBLOCKING(name, collective, SIGNATURE, C, D)                                             \
    static int serve_##name(SIGNATURE(AS_PARAMETER, C, D), MPI_Request *request)                   \
    {                                                                                              \
        int error = serve(ARGS(collective, SIGNATURE, C, D), EMBED_NONBLOCKING, request);          \
        return error == EMBED_FALL_BACK ? HOST(name)(SIGNATURE(AS_ARGUMENT, C, D), request)        \
                                        : error;                                                   \
    }

#define PERSISTENT(name, collective, SIGNATURE, C, D)                                              \
    static int serve_##name(SIGNATURE(AS_PARAMETER, C, D), MPI_Info info, MPI_Request *request)    \
    {                                                                                              \
        int error = serve(ARGS(collective, SIGNATURE, C, D), EMBED_PERSISTENT, request);           \
        return error == EMBED_FALL_BACK ? HOST(name)(SIGNATURE(AS_ARGUMENT, C, D), info, request)  \
                                        : error;                                                   \
    }

#define PLAIN(...) PLAIN_FORMS(BLOCKING, NONBLOCKING, PERSISTENT, __VA_ARGS__)
#define LARGE(...) LARGE_FORMS(BLOCKING, NONBLOCKING, PERSISTENT, __VA_ARGS__)

EMBED_COLLECTIVES(PLAIN)
EMBED_COUNTED_COLLECTIVES(LARGE)

#define EACH SERVED_BY
entry_table collective_entries = {EACH_COLLECTIVE};
