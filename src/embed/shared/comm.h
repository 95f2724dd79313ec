/* The team of a communicator or an active set: when it is made, and what if it cannot be. */
#ifndef EMBED_COMM_H
#define EMBED_COMM_H

#include "shared/world.h"

#include <mpi.h>

/* What a host keeps for each. Zero it, then set `handle`, and for MPI_COMM_WORLD `team`. */
struct embed_comm {
    MPI_Comm handle;
    long calls; /* made while it was new */
    /* It is new until one of these is set. */
    strata_team *team;
    enum embed_reason refused; /* why the host serves all its calls */
    int error;                 /* the MPI error class with which they all fail */
};

static inline bool embed_comm_is_new(const struct embed_comm *comm)
{
    return !comm->team && !comm->refused && !comm->error;
}

/* Making a team waits for the other members, which not every call may do. */
enum embed_need {
    TEAM_IF_MADE, /* for a nonblocking call */
    TEAM_IF_BUSY, /* for a blocking call: made once the communicator has had a few */
    TEAM_NOW      /* for making a persistent request */
};

/* Call it once in every collective call, before any choice that might differ between ranks.
 * Returns MPI_SUCCESS if comm->team is there, EMBED_FALL_BACK or an MPI error class. `max` runs
 * over the communicator and is used only to make the team. */
int embed_comm_team(struct embed_comm *comm, strata_collective collective, enum embed_need need,
                    embed_max_fn *max, void *context);

/* The world ranks of a new intracommunicator, to free. On NULL, it is no longer new. */
int *embed_comm_members(struct embed_comm *comm, int count);

/* Collective over the members. Afterwards `comm` is no longer new. It makes no MPI call. */
void embed_comm_create(struct embed_comm *comm, const int *members, int count, uint64_t tag);

/* Frees the team. It is local, and safe after embed_stop. */
void embed_comm_release(struct embed_comm *comm);

#endif
