/* The collectives' MPI functions. Where the host has large-count forms, this file is compiled a
 * second time with LARGE_COUNTS to define those.
 *
 * A call with predefined types on a cached communicator goes straight to Strata. Every other call
 * takes the general path, and so does one that Strata refuses: a refusal has touched nothing and
 * a failed team repeats its error, so trying again is safe, and errors are handled in one place.
 * Both paths make the same Strata call, so ranks need not take the same one.
 */
#include "preload/comms.h"
#include "preload/entry.h"

#ifdef LARGE_COUNTS
typedef MPI_Count count_t;
typedef MPI_Aint displacement_t;
#define SUFFIXED(macro, name, ...) macro(name##_c, __VA_ARGS__)
#else
typedef int count_t;
typedef int displacement_t;
#define SUFFIXED(macro, name, ...) macro(name, __VA_ARGS__)
#endif
#define COLLECTIVE(...) SUFFIXED(ENTRY, __VA_ARGS__)
#define CALL_HOST(name, ...) HOST(name)(__VA_ARGS__)
#define FALL_BACK(...) SUFFIXED(CALL_HOST, __VA_ARGS__)

/* The general path: true if it has dealt with the call and set the caller's `error`. */
#define SERVED(...)                                                                                \
    comms_serve(&(struct embed_args){.comm = AS(MPI_Comm, comm),                                   \
                                     .large = sizeof(count_t) != sizeof(int),                      \
                                     .collective = __VA_ARGS__},                                   \
                &error)
#define BLOCKS(base, count, type)                                                                  \
    {                                                                                              \
        base, count, AS(MPI_Datatype, type), NULL, NULL                                            \
    }
#define VARIED(base, counts, displacements, type)                                                  \
    {                                                                                              \
        base, 0, AS(MPI_Datatype, type), counts, displacements                                     \
    }
#define REDUCING(...) .send.base = in, .op = AS(MPI_Op, op), .recv = __VA_ARGS__

/* What the straight path needs. Without a team, the call must take the general one. */
struct direct {
    strata_team *team;
    size_t count;
    strata_type type;
    strata_op op;
};

static inline struct direct moving(any_handle comm, count_t count, any_handle type)
{
    size_t size = atomic_load_explicit(&embed_type_find(AS(MPI_Datatype, type))->plain_bytes,
                                       memory_order_relaxed);
    bool fits = size && (size_t)count <= INT32_MAX;
    return (struct direct){.team = fits ? comms_cached_team(AS(MPI_Comm, comm)) : NULL,
                           .count = size * (size_t)count};
}

/* For two buffers. One in place has no count or type, so that takes the general path. */
static inline struct direct copying(any_handle comm, const void *in, count_t in_count,
                                    any_handle in_type, const void *out, count_t out_count,
                                    any_handle out_type)
{
    if (in == MPI_IN_PLACE || out == MPI_IN_PLACE || in_count != out_count ||
        AS(MPI_Datatype, in_type) != AS(MPI_Datatype, out_type))
        return (struct direct){0};
    return moving(comm, in_count, in_type);
}

static inline struct direct reducing(any_handle comm, const void *out, count_t count,
                                     any_handle type_handle, any_handle op_handle)
{
    const struct embed_type *type = embed_type_find(AS(MPI_Datatype, type_handle));
    const struct embed_op *op = embed_op_find(AS(MPI_Op, op_handle));
    strata_type as = atomic_load_explicit(&type->reduces_as, memory_order_relaxed);
    bool fits = as && embed_op_takes(op, type) && count >= 0 && out != MPI_IN_PLACE;
    return (struct direct){fits ? comms_cached_team(AS(MPI_Comm, comm)) : NULL, (size_t)count, as,
                           op->op};
}

static inline const void *input(const void *in)
{
    return in == MPI_IN_PLACE ? STRATA_IN_PLACE : in;
}

#ifndef LARGE_COUNTS
COLLECTIVE(Barrier, any_handle comm)
{
    int error;
    strata_team *team = comms_cached_team(AS(MPI_Comm, comm));
    if (team && !strata_barrier(team))
        return MPI_SUCCESS;
    return SERVED(STRATA_BARRIER) ? error : FALL_BACK(Barrier, comm);
}
#endif

/* Strata gives negative roots a meaning that MPI does not. */
COLLECTIVE(Bcast, void *data, count_t count, any_handle type, int root, any_handle comm)
{
    int error;
    struct direct d = moving(comm, count, type);
    if (d.team && root >= 0 && data != MPI_IN_PLACE &&
        !strata_broadcast(d.team, data, d.count, STRATA_BYTE, root))
        return MPI_SUCCESS;
    if (SERVED(STRATA_BROADCAST, .recv = BLOCKS(data, count, type), .root = root))
        return error;
    return FALL_BACK(Bcast, data, count, type, root, comm);
}

COLLECTIVE(Reduce, const void *in, void *out, count_t count, any_handle type, any_handle op,
           int root, any_handle comm)
{
    int error;
    struct direct d = reducing(comm, out, count, type, op);
    if (d.team && !strata_reduce(d.team, input(in), out, d.count, d.type, d.op, root))
        return MPI_SUCCESS;
    if (SERVED(STRATA_REDUCE, .root = root, REDUCING(BLOCKS(out, count, type))))
        return error;
    return FALL_BACK(Reduce, in, out, count, type, op, root, comm);
}

#define ROOTLESS_REDUCTION(name, collective, function)                                             \
    COLLECTIVE(name, const void *in, void *out, count_t count, any_handle type, any_handle op,     \
               any_handle comm)                                                                    \
    {                                                                                              \
        int error;                                                                                 \
        struct direct d = reducing(comm, out, count, type, op);                                    \
        if (d.team && !function(d.team, input(in), out, d.count, d.type, d.op))                    \
            return MPI_SUCCESS;                                                                    \
        if (SERVED(collective, REDUCING(BLOCKS(out, count, type))))                                \
            return error;                                                                          \
        return FALL_BACK(name, in, out, count, type, op, comm);                                    \
    }

ROOTLESS_REDUCTION(Allreduce, STRATA_ALLREDUCE, strata_allreduce)
ROOTLESS_REDUCTION(Scan, STRATA_SCAN, strata_scan)
ROOTLESS_REDUCTION(Exscan, STRATA_EXSCAN, strata_exscan)
ROOTLESS_REDUCTION(Reduce_scatter_block, STRATA_REDUCE_SCATTER, strata_reduce_scatter)

COLLECTIVE(Reduce_scatter, const void *in, void *out, const count_t *counts, any_handle type,
           any_handle op, any_handle comm)
{
    int error;
    if (SERVED(STRATA_REDUCE_SCATTERV, REDUCING(VARIED(out, counts, NULL, type))))
        return error;
    return FALL_BACK(Reduce_scatter, in, out, counts, type, op, comm);
}

#define ROOTED_COPY(name, collective, function)                                                    \
    COLLECTIVE(name, const void *in, count_t in_count, any_handle in_type, void *out,              \
               count_t out_count, any_handle out_type, int root, any_handle comm)                  \
    {                                                                                              \
        int error;                                                                                 \
        struct direct d = copying(comm, in, in_count, in_type, out, out_count, out_type);          \
        if (d.team && !function(d.team, in, out, d.count, STRATA_BYTE, root))                      \
            return MPI_SUCCESS;                                                                    \
        if (SERVED(collective, .send = BLOCKS(in, in_count, in_type),                              \
                   .recv = BLOCKS(out, out_count, out_type), .root = root))                        \
            return error;                                                                          \
        return FALL_BACK(name, in, in_count, in_type, out, out_count, out_type, root, comm);       \
    }

ROOTED_COPY(Gather, STRATA_GATHER, strata_gather)
ROOTED_COPY(Scatter, STRATA_SCATTER, strata_scatter)

#define ROOTLESS_COPY(name, collective, function)                                                  \
    COLLECTIVE(name, const void *in, count_t in_count, any_handle in_type, void *out,              \
               count_t out_count, any_handle out_type, any_handle comm)                            \
    {                                                                                              \
        int error;                                                                                 \
        struct direct d = copying(comm, in, in_count, in_type, out, out_count, out_type);          \
        if (d.team && !function(d.team, in, out, d.count, STRATA_BYTE))                            \
            return MPI_SUCCESS;                                                                    \
        if (SERVED(collective, .send = BLOCKS(in, in_count, in_type),                              \
                   .recv = BLOCKS(out, out_count, out_type)))                                      \
            return error;                                                                          \
        return FALL_BACK(name, in, in_count, in_type, out, out_count, out_type, comm);             \
    }

ROOTLESS_COPY(Allgather, STRATA_ALLGATHER, strata_allgather)
ROOTLESS_COPY(Alltoall, STRATA_ALLTOALL, strata_alltoall)

COLLECTIVE(Gatherv, const void *in, count_t in_count, any_handle in_type, void *out,
           const count_t *counts, const displacement_t *places, any_handle out_type, int root,
           any_handle comm)
{
    int error;
    if (SERVED(STRATA_GATHERV, .send = BLOCKS(in, in_count, in_type),
               .recv = VARIED(out, counts, places, out_type), .root = root))
        return error;
    return FALL_BACK(Gatherv, in, in_count, in_type, out, counts, places, out_type, root, comm);
}

COLLECTIVE(Scatterv, const void *in, const count_t *counts, const displacement_t *places,
           any_handle in_type, void *out, count_t out_count, any_handle out_type, int root,
           any_handle comm)
{
    int error;
    if (SERVED(STRATA_SCATTERV, .send = VARIED(in, counts, places, in_type),
               .recv = BLOCKS(out, out_count, out_type), .root = root))
        return error;
    return FALL_BACK(Scatterv, in, counts, places, in_type, out, out_count, out_type, root, comm);
}

COLLECTIVE(Allgatherv, const void *in, count_t in_count, any_handle in_type, void *out,
           const count_t *counts, const displacement_t *places, any_handle out_type,
           any_handle comm)
{
    int error;
    if (SERVED(STRATA_ALLGATHERV, .send = BLOCKS(in, in_count, in_type),
               .recv = VARIED(out, counts, places, out_type)))
        return error;
    return FALL_BACK(Allgatherv, in, in_count, in_type, out, counts, places, out_type, comm);
}

COLLECTIVE(Alltoallv, const void *in, const count_t *in_counts, const displacement_t *in_places,
           any_handle in_type, void *out, const count_t *out_counts,
           const displacement_t *out_places, any_handle out_type, any_handle comm)
{
    int error;
    if (SERVED(STRATA_ALLTOALLV, .send = VARIED(in, in_counts, in_places, in_type),
               .recv = VARIED(out, out_counts, out_places, out_type)))
        return error;
    return FALL_BACK(Alltoallv, in, in_counts, in_places, in_type, out, out_counts, out_places,
                     out_type, comm);
}
