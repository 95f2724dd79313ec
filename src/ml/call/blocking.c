/* The blocking functions, each of which describes its call for strata_run. */
#include <strata.h>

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

strata_status strata_alltoallw(strata_team *team, const void *in, const size_t *in_counts,
                               const size_t *in_offsets, strata_datatype *const *in_datatypes,
                               void *out, const size_t *out_counts, const size_t *out_offsets,
                               strata_datatype *const *out_datatypes)
{
    return RUN(STRATA_ALLTOALLW, .in = in, .in_counts = in_counts, .in_offsets = in_offsets,
               .in_datatypes = in_datatypes, .out = out, .out_counts = out_counts,
               .out_offsets = out_offsets, .out_datatypes = out_datatypes);
}

strata_status strata_neighbor_allgather(strata_team *team, const strata_neighbors *neighbors,
                                        const void *in, void *out, size_t count, strata_type type)
{
    return RUN(STRATA_NEIGHBOR_ALLGATHER, .neighbors = neighbors, .in = in, .out = out,
               .count = count, .type = type);
}

strata_status strata_neighbor_allgatherv(strata_team *team, const strata_neighbors *neighbors,
                                         const void *in, size_t count, void *out,
                                         const size_t *out_counts, const size_t *out_offsets,
                                         strata_type type)
{
    return RUN(STRATA_NEIGHBOR_ALLGATHERV, .neighbors = neighbors, .in = in, .count = count,
               .out = out, .out_counts = out_counts, .out_offsets = out_offsets, .type = type);
}

strata_status strata_neighbor_alltoall(strata_team *team, const strata_neighbors *neighbors,
                                       const void *in, void *out, size_t count, strata_type type)
{
    return RUN(STRATA_NEIGHBOR_ALLTOALL, .neighbors = neighbors, .in = in, .out = out,
               .count = count, .type = type);
}

strata_status strata_neighbor_alltoallv(strata_team *team, const strata_neighbors *neighbors,
                                        const void *in, const size_t *in_counts,
                                        const size_t *in_offsets, void *out,
                                        const size_t *out_counts, const size_t *out_offsets,
                                        strata_type type)
{
    return RUN(STRATA_NEIGHBOR_ALLTOALLV, .neighbors = neighbors, .in = in, .in_counts = in_counts,
               .in_offsets = in_offsets, .out = out, .out_counts = out_counts,
               .out_offsets = out_offsets, .type = type);
}

strata_status strata_neighbor_alltoallw(strata_team *team, const strata_neighbors *neighbors,
                                        const void *in, const size_t *in_counts,
                                        const size_t *in_offsets,
                                        strata_datatype *const *in_datatypes, void *out,
                                        const size_t *out_counts, const size_t *out_offsets,
                                        strata_datatype *const *out_datatypes)
{
    return RUN(STRATA_NEIGHBOR_ALLTOALLW, .neighbors = neighbors, .in = in, .in_counts = in_counts,
               .in_offsets = in_offsets, .in_datatypes = in_datatypes, .out = out,
               .out_counts = out_counts, .out_offsets = out_offsets,
               .out_datatypes = out_datatypes);
}
