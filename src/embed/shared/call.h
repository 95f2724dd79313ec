/* Turns the arguments of an MPI collective into a strata_call.
 *
 * Data moves as bytes, because ranks may describe it with different datatypes. Strata packs what is
 * not contiguous as it goes, so the layout on one rank never decides who serves the call. */
#ifndef EMBED_CALL_H
#define EMBED_CALL_H

#include "shared/comm.h"
#include "shared/detour.h"
#include "shared/reducer.h"

/* The arrays of `call` belong to the communicator, and last until its next call. */
struct embed_call {
    strata_call call;
    size_t bytes; /* in the larger of this rank's buffers */
    struct embed_reducer *reducer;
    struct embed_detour *detour;
    bool invalid; /* the host is to report a bad argument, perhaps on this rank only */
};

/* For a communicator that has admitted the call. It is local and touches no buffer. It returns
 * EMBED_FALL_BACK, or an MPI error class having printed the cause. Free the call either way. */
int embed_call_init(struct embed_call *call, struct embed_comm *comm, const struct embed_args *args,
                    enum embed_mode mode);

/* Precedes each strata_run, strata_post or strata_start. */
static inline void embed_call_ready(const struct embed_call *call)
{
    if (call->detour)
        embed_detour_take(call->detour);
}

static inline void embed_call_free(struct embed_call *call)
{
    if (call->reducer)
        embed_reducer_give_back(call->reducer);
    if (call->detour)
        embed_detour_free(call->detour);
    call->reducer = NULL;
    call->detour = NULL;
}

/* Deals with a call that could not be made, and returns EMBED_FALL_BACK or an MPI error class.
 * `error` is from embed_call_init or the like; if it is 0, `status` is Strata's. */
int embed_call_failed(const struct embed_call *call, struct embed_comm *comm,
                      strata_collective collective, int error, strata_status status);

/* What a host makes of a status other than STRATA_OK: EMBED_FALL_BACK or an MPI error class. */
int embed_refusal(strata_collective collective, strata_status status);

#endif
