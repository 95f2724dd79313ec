/* The Strata world of an MPI job. */
#ifndef EMBED_WORLD_H
#define EMBED_WORLD_H

#include "shared/stats.h"

/* The host's own allreduce: replaces each value by its maximum over the ranks. 0 is success. */
typedef int embed_max_fn(uint64_t *values, int count, void *context);

/* Only embed_start and embed_stop change it. */
struct embed_job {
    strata_team *world;       /* NULL unless Strata is running */
    enum embed_reason absent; /* why it is not */
    bool reproducible;        /* no reduction may be left to the host for want of a team */
    long team_after;          /* the calls that a communicator makes before it gets one */
};
extern struct embed_job embed_job;

/* Collective over the job, after pmpi_load. It starts Strata on all ranks, or on none after one
 * line that says why. It makes no MPI call itself, so it may run inside MPI_Init. `max` gets
 * host->context. */
void embed_start(const strata_host *host, bool threads, embed_max_fn *max);

/* Collective. Prints the statistics and frees the world and every team. It also follows an
 * embed_start that failed. Returns an MPI error class if the ranks' last calls did not match. */
int embed_stop(void);

/* Whether a variable is set to a word for "on", for settings that count before there is a world. */
bool embed_switched_on(const char *variable);

#endif
