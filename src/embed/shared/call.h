/* Turns the arguments of an MPI collective into a strata_call.
 *
 *     embed_call_init                      once
 *     embed_call_pack                      before each strata_run, strata_post or strata_start
 *     embed_call_unpack                    after each one that succeeded
 *     embed_call_free                      once
 *
 * Data moves as bytes, because ranks may describe it with different datatypes. A buffer that is
 * not plain bytes is staged, so the layout on one rank never decides who serves the call.
 */
#ifndef EMBED_CALL_H
#define EMBED_CALL_H

#include "shared/stage.h"
#include "shared/stats.h"

#include <mpi.h>

/* One side of a call, as MPI gave it. Fields that MPI ignores on this rank are not read. */
struct embed_buffer {
    const void *base; /* may be MPI_IN_PLACE or MPI_BOTTOM */
    MPI_Count count;
    MPI_Datatype type;
    const void *counts, *displacements; /* of the v-forms: arrays of int, unless `large` */
};

/* A broadcast gives only `recv`. A reduction gives send.base, and the rest in `recv`.
 * MPI_Reduce_scatter_block is STRATA_REDUCE_SCATTER; MPI_Reduce_scatter is the v-form. */
struct embed_args {
    strata_collective collective;
    struct embed_buffer send, recv;
    MPI_Op op;
    int root;
    MPI_Comm comm;
    bool large; /* the arrays hold MPI_Count and MPI_Aint */
};

/* It may be moved, and keeps no pointer to the arguments or their arrays. It does use their
 * datatypes and communicator: a host whose calls outlive the MPI call must retain those. */
struct embed_call {
    strata_call call;
    enum embed_reason fallback; /* if not 0, the host is to serve the call */
    MPI_Comm comm;
    size_t shared_bytes;
    struct embed_side in, out;
};

/* These return an MPI error class, having printed the cause, and call no error handler.
 * After an error or a fallback from embed_call_init there is nothing to free. Init is local and
 * reads no buffer. In a legal program, all ranks get the same `fallback`. */
int embed_call_init(struct embed_call *call, const struct embed_args *args, int rank, int ranks);
int embed_call_pack(const struct embed_call *call);
int embed_call_unpack(const struct embed_call *call);
void embed_call_free(struct embed_call *call);

/* The packed bytes of one block, which all ranks agree on. SIZE_MAX for a barrier, and for
 * gatherv, scatterv and alltoallv, where no size is known to all; the sum for other v-forms. */
static inline size_t embed_call_bytes(const struct embed_call *call) { return call->shared_bytes; }

/* A whole blocking call, with its statistics. If it sets *fallback, nothing has been touched. */
int embed_run(strata_team *team, const struct embed_args *args, size_t minimum_bytes,
              bool *fallback);

#endif
