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
 * datatypes: a host whose calls outlive the MPI call must retain those. */
struct embed_call {
    strata_call call;
    struct embed_side in, out;
    bool invalid; /* it falls back for the host to report a bad argument, perhaps on this rank only
                   */
};

/* These return an MPI error, having printed the cause, and call no error handler.
 *
 * Init is local and reads no buffer. It may return EMBED_FALL_BACK, as it does if all ranks know
 * the call to be smaller than `min_bytes`. Unless it succeeds, there is nothing to free. */
int embed_call_init(struct embed_call *call, const struct embed_args *args, int rank, int ranks,
                    size_t min_bytes);
int embed_call_pack(const struct embed_call *call);
int embed_call_unpack(const struct embed_call *call);
void embed_call_free(struct embed_call *call);

/* What a host makes of a status other than STRATA_OK: EMBED_FALL_BACK or an MPI error class. */
int embed_refusal(strata_collective collective, strata_status status);

/* Follows a call that this rank could not make. Otherwise its next call would pair with the one
 * that its peers made. It does not wait, and the team goes on if all ranks skip the same call. */
void embed_skip(strata_team *team);

/* A whole blocking call, with its statistics. It too may return EMBED_FALL_BACK. */
int embed_run(strata_team *team, const struct embed_args *args, size_t min_bytes);

#endif
