/* MPI's collectives and their parameters: the one table from which every host makes its functions.
 *
 * A signature is a macro that applies P(type, name, field) to each parameter in turn, where `field`
 * is the parameter's place in struct embed_args. C and D are the types of a count and of a
 * displacement: int, or MPI_Count and MPI_Aint in the large-count forms. So
 *
 *     int bcast(SIGNATURE_BCAST(AS_PARAMETER, int, int))
 *     {
 *         struct embed_args args = {SIGNATURE_BCAST(AS_FIELD, int, int)};
 *         return other_bcast(SIGNATURE_BCAST(AS_ARGUMENT, int, int));
 *     }
 */
#ifndef EMBED_SIGNATURES_H
#define EMBED_SIGNATURES_H

#define AS_PARAMETER(type, name, field) type name
#define AS_ARGUMENT(type, name, field) name
#define AS_FIELD(type, name, field) .field = name
#define FROM_FIELD(type, name, field) (type) args->field /* of a struct embed_args *args */

/* clang-format off */

/* X(Name, name, Strata's collective, signature). A barrier has no large-count form. */
#define EMBED_COLLECTIVES(X) \
    X(Barrier, barrier, STRATA_BARRIER, SIGNATURE_BARRIER) \
    EMBED_COUNTED_COLLECTIVES(X)

#define EMBED_COUNTED_COLLECTIVES(X) \
    X(Bcast, bcast, STRATA_BROADCAST, SIGNATURE_BCAST) \
    X(Reduce, reduce, STRATA_REDUCE, SIGNATURE_REDUCE) \
    X(Allreduce, allreduce, STRATA_ALLREDUCE, SIGNATURE_ALLREDUCE) \
    X(Scan, scan, STRATA_SCAN, SIGNATURE_ALLREDUCE) \
    X(Exscan, exscan, STRATA_EXSCAN, SIGNATURE_ALLREDUCE) \
    X(Reduce_scatter_block, reduce_scatter_block, STRATA_REDUCE_SCATTER, SIGNATURE_ALLREDUCE) \
    X(Reduce_scatter, reduce_scatter, STRATA_REDUCE_SCATTERV, SIGNATURE_REDUCE_SCATTER) \
    X(Gather, gather, STRATA_GATHER, SIGNATURE_GATHER) \
    X(Gatherv, gatherv, STRATA_GATHERV, SIGNATURE_GATHERV) \
    X(Scatter, scatter, STRATA_SCATTER, SIGNATURE_GATHER) \
    X(Scatterv, scatterv, STRATA_SCATTERV, SIGNATURE_SCATTERV) \
    X(Allgather, allgather, STRATA_ALLGATHER, SIGNATURE_ALLGATHER) \
    X(Allgatherv, allgatherv, STRATA_ALLGATHERV, SIGNATURE_ALLGATHERV) \
    X(Alltoall, alltoall, STRATA_ALLTOALL, SIGNATURE_ALLGATHER) \
    X(Alltoallv, alltoallv, STRATA_ALLTOALLV, SIGNATURE_ALLTOALLV) \
    X(Alltoallw, alltoallw, STRATA_ALLTOALLW, SIGNATURE_ALLTOALLW) \
    X(Neighbor_allgather, neighbor_allgather, STRATA_NEIGHBOR_ALLGATHER, SIGNATURE_ALLGATHER) \
    X(Neighbor_allgatherv, neighbor_allgatherv, STRATA_NEIGHBOR_ALLGATHERV, SIGNATURE_ALLGATHERV) \
    X(Neighbor_alltoall, neighbor_alltoall, STRATA_NEIGHBOR_ALLTOALL, SIGNATURE_ALLGATHER) \
    X(Neighbor_alltoallv, neighbor_alltoallv, STRATA_NEIGHBOR_ALLTOALLV, SIGNATURE_ALLTOALLV) \
    X(Neighbor_alltoallw, neighbor_alltoallw, STRATA_NEIGHBOR_ALLTOALLW, SIGNATURE_NEIGHBOR_W)

#define SIGNATURE_BARRIER(P, C, D) ON_COMM(P)
#define SIGNATURE_BCAST(P, C, D) OUT_BLOCKS(P, C), AT_ROOT(P)
#define SIGNATURE_REDUCE(P, C, D) IN_BASE(P), OUT_BLOCKS(P, C), BY_OP(P), AT_ROOT(P)
#define SIGNATURE_ALLREDUCE(P, C, D) IN_BASE(P), OUT_BLOCKS(P, C), BY_OP(P), ON_COMM(P)
#define SIGNATURE_REDUCE_SCATTER(P, C, D) \
    IN_BASE(P), OUT_BASE(P), P(const C *, out_counts, recv.counts), OUT_TYPE(P), BY_OP(P), ON_COMM(P)
#define SIGNATURE_GATHER(P, C, D) IN_BLOCKS(P, C), OUT_BLOCKS(P, C), AT_ROOT(P)
#define SIGNATURE_GATHERV(P, C, D) IN_BLOCKS(P, C), OUT_VARIED(P, C, D), OUT_TYPE(P), AT_ROOT(P)
#define SIGNATURE_SCATTERV(P, C, D) IN_VARIED(P, C, D), IN_TYPE(P), OUT_BLOCKS(P, C), AT_ROOT(P)
#define SIGNATURE_ALLGATHER(P, C, D) IN_BLOCKS(P, C), OUT_BLOCKS(P, C), ON_COMM(P)
#define SIGNATURE_ALLGATHERV(P, C, D) IN_BLOCKS(P, C), OUT_VARIED(P, C, D), OUT_TYPE(P), ON_COMM(P)
#define SIGNATURE_ALLTOALLV(P, C, D) \
    IN_VARIED(P, C, D), IN_TYPE(P), OUT_VARIED(P, C, D), OUT_TYPE(P), ON_COMM(P)
#define SIGNATURE_ALLTOALLW(P, C, D) \
    IN_VARIED(P, C, D), P(const MPI_Datatype *, in_types, send.types), \
    OUT_VARIED(P, C, D), P(const MPI_Datatype *, out_types, recv.types), ON_COMM(P)
#define SIGNATURE_NEIGHBOR_W(P, C, D) SIGNATURE_ALLTOALLW(P, C, MPI_Aint)

#define IN_BASE(P) P(const void *, in, send.base)
#define IN_TYPE(P) P(MPI_Datatype, in_type, send.type)
#define IN_BLOCKS(P, C) IN_BASE(P), P(C, in_count, send.count), IN_TYPE(P)
#define IN_VARIED(P, C, D) \
    IN_BASE(P), P(const C *, in_counts, send.counts), P(const D *, in_places, send.displacements)
#define OUT_BASE(P) P(void *, out, recv.base)
#define OUT_TYPE(P) P(MPI_Datatype, out_type, recv.type)
#define OUT_BLOCKS(P, C) OUT_BASE(P), P(C, out_count, recv.count), OUT_TYPE(P)
#define OUT_VARIED(P, C, D) \
    OUT_BASE(P), P(const C *, out_counts, recv.counts), P(const D *, out_places, recv.displacements)
#define BY_OP(P) P(MPI_Op, op, op)
#define AT_ROOT(P) P(int, root, root), ON_COMM(P)
#define ON_COMM(P) P(MPI_Comm, comm, comm)

/* clang-format on */

#endif
