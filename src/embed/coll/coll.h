/* The coll component: Strata under Open MPI 4.1. A communicator has a module, which saves the
 * handlers that it replaces and gives them every call that Strata does not serve. */
#ifndef EMBED_COLL_H
#define EMBED_COLL_H

#include "mca/mca.h"
#include "shared/call.h"

#include "ompi/mca/coll/coll.h"
#include "ompi/runtime/mpiruntime.h"

typedef struct coll_module {
    mca_coll_base_module_t super;
    /* The communicator keeps every module that it has enabled, so these need no references. */
    mca_coll_base_comm_coll_t previous;
    struct embed_comm comm;
    struct coll_founder *founder; /* while it is set, `comm` is that thread's */
    uint64_t stalled_in_pass;     /* of the progress loop */
} coll_module;

/* Fills in the collectives of a module whose `previous` is set. */
void coll_set_handlers(coll_module *module);

/* The shared code calls MPI, which refuses inside MPI_Init and late in MPI_Finalize. */
static inline bool coll_mpi_is_open(void)
{
    return ompi_mpi_state == OMPI_MPI_STATE_INIT_COMPLETED ||
           ompi_mpi_state == OMPI_MPI_STATE_FINALIZE_STARTED;
}

/* ---- request.c ---- */

/* Each returns an MPI error or EMBED_FALL_BACK. */
int coll_post(coll_module *module, const struct embed_args *args, ompi_request_t **handle);
int coll_prepare(coll_module *module, const struct embed_args *args, ompi_request_t **handle);

/* Open MPI's progress callback. Returns the number of requests that it completed. */
int coll_progress(void);

/* For the founder: gives the module `team` or `error`, and passes that on to the held calls. */
void coll_release_held(coll_module *module, strata_team *team, int error);

/* ---- founder.c ---- */

/* Making a team waits for the other members, and a nonblocking call must not. Such a call usually
 * goes to the previous module until there is a team, but that would round differently, so in
 * reproducible mode a thread makes the team while the calls are held.
 * Afterwards the module has a founder, or its communicator is no longer new. */
void coll_founder_start(coll_module *module);

/* Waits for the module's founder, keeping Open MPI's traffic moving. */
void coll_founder_join(coll_module *module);

/* As embed_comm_team, for a call that may wait. */
static inline int coll_find_team(coll_module *module, strata_collective collective,
                                 enum embed_need need)
{
    if (!coll_mpi_is_open())
        return EMBED_FALL_BACK;
    if (module->founder)
        coll_founder_join(module);
    return embed_comm_team(&module->comm, collective, need, component_max, module->comm.handle);
}

#endif
