/* One random MPI collective call, as the differential test makes it twice. */
#ifndef EMBED_TRIAL_H
#define EMBED_TRIAL_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

enum { MOST_RANKS = 6 };

enum collective {
    BARRIER,
    BCAST,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    ALLTOALLW,
    NEIGHBOR_ALLGATHER,
    NEIGHBOR_ALLGATHERV,
    NEIGHBOR_ALLTOALL,
    NEIGHBOR_ALLTOALLV,
    NEIGHBOR_ALLTOALLW,
    REDUCE,
    ALLREDUCE,
    SCAN,
    EXSCAN,
    REDUCE_SCATTER_BLOCK,
    REDUCE_SCATTER,
    COLLECTIVES
};

struct side {
    void *base;
    int blocks, count, counts[MOST_RANKS], places[MOST_RANKS];
    MPI_Aint offsets[MOST_RANKS]; /* the places in bytes */
    MPI_Datatype type, types[MOST_RANKS];
    bool ignored; /* MPI does not read this side on this rank, so pass no arrays */
};

/* A broadcast has only `recv`. A reduction has send.base, and the rest in `recv`. */
struct trial {
    enum collective collective;
    struct side send, recv;
    MPI_Op op;
    int root;
    MPI_Comm comm;
    unsigned variant; /* random and equal on all ranks, for issue to choose a calling form */
};

/* Makes the call through Strata or, as the reference, through the host alone. */
void issue(const struct trial *trial, bool reference);

/* Whether Strata serves a communicator of one rank. Open MPI misplaces an alltoallw there. */
extern const bool serves_one_rank;

#define SENT s->base, s->count, s->type
#define RECEIVED r->base, r->count, r->type
#define UNLESS_IGNORED(side, array) ((side)->ignored ? NULL : (array))

/* Makes trial `t`'s call as CALL(Name, name, arguments...), or a barrier as BARRIER_CALL. */
#define SWITCH(CALL, BARRIER_CALL, s_counts, s_places, r_counts, r_places)                         \
    const struct side *s = &t->send, *r = &t->recv;                                                \
    switch (t->collective) {                                                                       \
    case BCAST: CALL(Bcast, bcast, r->base, r->count, r->type, t->root, t->comm); break;           \
    case GATHER: CALL(Gather, gather, SENT, RECEIVED, t->root, t->comm); break;                    \
    case GATHERV:                                                                                  \
        CALL(Gatherv, gatherv, SENT, r->base, r_counts, r_places, r->type, t->root, t->comm);      \
        break;                                                                                     \
    case SCATTER: CALL(Scatter, scatter, SENT, RECEIVED, t->root, t->comm); break;                 \
    case SCATTERV:                                                                                 \
        CALL(Scatterv, scatterv, s->base, s_counts, s_places, s->type, RECEIVED, t->root,          \
             t->comm);                                                                             \
        break;                                                                                     \
    case ALLGATHER: CALL(Allgather, allgather, SENT, RECEIVED, t->comm); break;                    \
    case ALLGATHERV:                                                                               \
        CALL(Allgatherv, allgatherv, SENT, r->base, r_counts, r_places, r->type, t->comm);         \
        break;                                                                                     \
    case ALLTOALL: CALL(Alltoall, alltoall, SENT, RECEIVED, t->comm); break;                       \
    case ALLTOALLV:                                                                                \
        CALL(Alltoallv, alltoallv, s->base, s_counts, s_places, s->type, r->base, r_counts,        \
             r_places, r->type, t->comm);                                                          \
        break;                                                                                     \
    case ALLTOALLW:                                                                                \
        CALL(Alltoallw, alltoallw, s->base, s_counts, s_places, UNLESS_IGNORED(s, s->types),       \
             r->base, r_counts, r_places, r->types, t->comm);                                      \
        break;                                                                                     \
    case NEIGHBOR_ALLGATHER:                                                                       \
        CALL(Neighbor_allgather, neighbor_allgather, SENT, RECEIVED, t->comm);                     \
        break;                                                                                     \
    case NEIGHBOR_ALLGATHERV:                                                                      \
        CALL(Neighbor_allgatherv, neighbor_allgatherv, SENT, r->base, r_counts, r_places, r->type, \
             t->comm);                                                                             \
        break;                                                                                     \
    case NEIGHBOR_ALLTOALL:                                                                        \
        CALL(Neighbor_alltoall, neighbor_alltoall, SENT, RECEIVED, t->comm);                       \
        break;                                                                                     \
    case NEIGHBOR_ALLTOALLV:                                                                       \
        CALL(Neighbor_alltoallv, neighbor_alltoallv, s->base, s_counts, s_places, s->type,         \
             r->base, r_counts, r_places, r->type, t->comm);                                       \
        break;                                                                                     \
    case NEIGHBOR_ALLTOALLW:                                                                       \
        CALL(Neighbor_alltoallw, neighbor_alltoallw, s->base, s_counts, s->offsets, s->types,      \
             r->base, r_counts, r->offsets, r->types, t->comm);                                    \
        break;                                                                                     \
    case REDUCE: CALL(Reduce, reduce, s->base, RECEIVED, t->op, t->root, t->comm); break;          \
    case ALLREDUCE: CALL(Allreduce, allreduce, s->base, RECEIVED, t->op, t->comm); break;          \
    case SCAN: CALL(Scan, scan, s->base, RECEIVED, t->op, t->comm); break;                         \
    case EXSCAN: CALL(Exscan, exscan, s->base, RECEIVED, t->op, t->comm); break;                   \
    case REDUCE_SCATTER_BLOCK:                                                                     \
        CALL(Reduce_scatter_block, reduce_scatter_block, s->base, RECEIVED, t->op, t->comm);       \
        break;                                                                                     \
    case REDUCE_SCATTER:                                                                           \
        CALL(Reduce_scatter, reduce_scatter, s->base, r->base, r_counts, r->type, t->op, t->comm); \
        break;                                                                                     \
    default: BARRIER_CALL(Barrier, barrier, t->comm);                                              \
    }

#endif
