/* The coll component: Strata under Open MPI 4.1. A communicator has a module, which saves the
 * handlers that it replaces and gives them every call that Strata does not serve. */
#ifndef EMBED_COLL_H
#define EMBED_COLL_H

#include "mca/mca.h"
#include "shared/comm.h"

#include "ompi/mca/coll/coll.h"
#include "ompi/runtime/mpiruntime.h"

typedef struct coll_module {
    mca_coll_base_module_t super;
    /* The communicator keeps every module that it has enabled, so these need no references. */
    mca_coll_base_comm_coll_t previous;
    struct embed_comm *comm;
    MPI_Comm handle;
} coll_module;

/* Fills in the collectives of a module whose `previous` is set. */
void coll_set_handlers(coll_module *module);

/* Makes a nonblocking or persistent call. Returns an MPI error or EMBED_FALL_BACK. */
int coll_request_create(coll_module *module, const struct embed_args *args, enum embed_mode mode,
                        ompi_request_t **handle);

#endif
