/* The scoll component: Strata under Open MPI's OpenSHMEM. An active set has a module, and gets
 * its team at its first collective. */
#ifndef EMBED_SCOLL_H
#define EMBED_SCOLL_H

#include "mca/mca.h"

#include "oshmem/proc/proc.h"

typedef struct scoll_module {
    mca_scoll_base_module_t super;
    mca_scoll_base_group_scoll_t previous; /* the handlers that this module replaced */
    struct embed_comm *set;
} scoll_module;

/* Follows an error that has been printed. OpenSHMEM's collectives return nothing, so the program
 * would go on with wrong data. */
static inline _Noreturn void scoll_end_job(void)
{
    oshmem_shmem_abort(EXIT_FAILURE);
    _Exit(EXIT_FAILURE);
}

/* Fills in the collectives of a new module. */
void scoll_set_handlers(mca_scoll_base_module_t *module);

#endif
