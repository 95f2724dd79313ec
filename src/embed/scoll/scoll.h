/* The scoll component: Strata under Open MPI's OpenSHMEM. An active set has a module, and gets
 * its team at the first collective, which only its members call. */
#ifndef EMBED_SCOLL_H
#define EMBED_SCOLL_H

#include "coll/mca.h"

#include "oshmem/proc/proc.h"

typedef struct scoll_module {
    mca_scoll_base_module_t super;
    mca_scoll_base_group_scoll_t previous; /* the handlers that this module replaced */
    strata_team *team;
    bool refused; /* its team could not be made */
} scoll_module;

/* Fills in the collectives of a new module. */
void scoll_set_handlers(mca_scoll_base_module_t *module);

#endif
