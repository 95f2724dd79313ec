/* The Strata world of an MPI job, and the teams of its communicators. */
#ifndef EMBED_WORLD_H
#define EMBED_WORLD_H

#include "shared/stats.h"

#include <mpi.h>

/* The host's own allreduce: replaces each value by its maximum over the ranks. 0 is success. */
typedef int embed_max_fn(uint64_t *values, int count, void *context);

/* Collective over the job. Returns the world, or NULL on all ranks after one line that says why.
 * It makes no MPI call itself, so it may run inside MPI_Init. `max` gets host->context. */
strata_team *embed_start(const strata_host *host, bool threads, embed_max_fn *max);

/* Collective. Prints the statistics and frees the world and every team. It also follows an
 * embed_start that failed. */
void embed_stop(void);

/* NULL before embed_start, after embed_stop, and if Strata could not start. */
strata_team *embed_world(void);

/* Whether the world is reproducible, so that no reduction should wait for its team. */
bool embed_reproducible(void);

/* What a host keeps for each communicator. Zero it, then set `handle`. */
struct embed_comm {
    MPI_Comm handle;
    strata_team *team;
    enum embed_reason refused; /* if not 0, why it will never have a team */
    int calls;                 /* made before it had one */
};

/* Making a team waits for the other members, which not every call may do. */
enum embed_need {
    TEAM_IF_MADE, /* for a nonblocking call */
    TEAM_IF_BUSY, /* for a blocking call: made once the communicator has had a few */
    TEAM_NOW      /* for making a persistent request */
};

/* Call it once in every collective call, before any choice that might differ between ranks.
 * EMBED_SERVED means that comm->team is there; all ranks get the same answer. MPI_COMM_WORLD's
 * team is the world. `max` runs over the communicator and is used only to make the team. */
enum embed_reason embed_comm_team(struct embed_comm *comm, enum embed_need need, embed_max_fn *max,
                                  void *context);

/* Frees the team. It is local, and safe after embed_stop. */
void embed_comm_release(struct embed_comm *comm);

/* Whether the text of a setting, which may be NULL, means yes. */
bool embed_is_true(const char *text);

/* Writes "strata: " and one line to standard error. */
void embed_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints strata_last_error() and returns the MPI error class, for the communicator's handler. */
int embed_error(strata_status status);

#endif
