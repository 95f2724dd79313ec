/* Starts and stops the Strata world of an MPI job. */
#ifndef EMBED_WORLD_H
#define EMBED_WORLD_H

#include "shared/job.h"

/* What a preload library or a component supplies. */
struct embed_host {
    strata_host strata;
    /* Called only in embed_start and embed_stop, with strata.context. */
    embed_allreduce_fn *allreduce;
    bool threads;      /* the program's threads may call at once */
    bool own_thread;   /* a thread of the host's may call strata_progress */
    bool needs_thread; /* and requests rely on it, though it must keep out of MPI */
};

/* Collective over the job, after pmpi_load. It starts Strata on all ranks, or on none after one
 * line that says why. It makes no MPI call itself, so it may run inside MPI_Init. */
void embed_start(const struct embed_host *given);

/* Collective. Prints the statistics and frees the world and every team. It also follows an
 * embed_start that failed. Returns an MPI error class if the ranks' last calls did not match. */
int embed_stop(void);

#endif
