/* A communicator's record, and its team.
 *
 * A team is derived at the communicator's first collective call, with no communication. For that
 * the members need an id that they all know and that no other communicator of the same members has
 * had. The host supplies one when it makes the record. */
#ifndef EMBED_COMM_H
#define EMBED_COMM_H

#include "shared/args.h"
#include "shared/stats.h"
#include "shared/world.h"

#include <sys/queue.h>

enum { EMBED_NO_ID, EMBED_WORLD_ID, EMBED_SELF_ID };

struct embed_comm {
    /* It is new until one of these three is set. */
    strata_team *team;
    enum embed_reason refused; /* why the host serves all its calls */
    int error;                 /* the MPI error class with which they all fail */
    int rank, ranks;           /* set with `team` */
    uint64_t id, children;
    long calls; /* made while it was new */
    atomic_int references;
    struct embed_neighbors *neighbors;  /* from its first neighbourhood call */
    void *vectors;                      /* room for a call's counts and offsets, */
    size_t vector_bytes;                /* kept for the next call */
    struct embed_request *first, *last; /* its running requests */
    TAILQ_ENTRY(embed_comm) in_busy;
};

/* NULL if memory has run out. It calls neither MPI nor Strata. The id may be set afterwards, until
 * the first call. With EMBED_NO_ID, the first call that may wait broadcasts one through the host,
 * and the host serves the nonblocking calls before that. */
struct embed_comm *embed_comm_create(uint64_t id);

void embed_comm_destroy(struct embed_comm *comm);

/* Returns the new count. */
static inline int embed_comm_refer(struct embed_comm *comm, int change)
{
    if (embed_job.threads)
        return atomic_fetch_add_explicit(&comm->references, change, memory_order_acq_rel) + change;
    int count = atomic_load_explicit(&comm->references, memory_order_relaxed) + change;
    atomic_store_explicit(&comm->references, count, memory_order_relaxed);
    return count;
}

static inline void embed_comm_hold(struct embed_comm *comm) { embed_comm_refer(comm, 1); }

/* The last release frees the team, so do not make it from a progress callback. Requests hold their
 * communicator. It is safe after embed_stop, and NULL is ignored. */
static inline void embed_comm_release(struct embed_comm *comm)
{
    if (comm && embed_comm_refer(comm, -1) == 0)
        embed_comm_destroy(comm);
}

/* The id of what a constructor that is collective over `parent` makes. Every member calls it once
 * when the constructor is called, even one that gets no communicator. A parent that is NULL or has
 * no id gives EMBED_NO_ID. */
uint64_t embed_id_of_child(struct embed_comm *parent);

/* For a constructor that only the new members call: counts those with this key and this group.
 * The key tells apart the ones that threads may run at once. */
uint64_t embed_id_of_group(uint64_t key, MPI_Comm made);
uint64_t embed_id_of_members(uint64_t key, const int *world_ranks, int count);

/* For any other constructor that blocks: a broadcast over `made`, through the host. It sends
 * nothing, and gives EMBED_NO_ID, if Strata cannot serve that communicator. */
uint64_t embed_id_by_broadcast(MPI_Comm made);

/* For keys. */
static inline uint64_t embed_hash(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return (hash ^ hash >> 29) + 1;
}

/* ---- Within the shared part ---- */

int embed_comm_admit_slowly(struct embed_comm *comm, const struct embed_args *args,
                            enum embed_mode mode);

/* Call it once in every collective call, before any choice that might differ between ranks.
 * Returns MPI_SUCCESS if comm->team is to serve it, EMBED_FALL_BACK or an MPI error class. */
static inline int embed_comm_admit(struct embed_comm *comm, const struct embed_args *args,
                                   enum embed_mode mode)
{
    return comm->team && embed_direct(args->collective) ? MPI_SUCCESS
                                                        : embed_comm_admit_slowly(comm, args, mode);
}

/* A record with a new team of the same members, or NULL if memory has run out. It counts as a
 * constructor of `parent`, which has a team. */
struct embed_comm *embed_comm_duplicate(struct embed_comm *parent);

/* Derives the team of a new record that has an id. NULL `world_ranks` are all of them. */
void embed_comm_derive(struct embed_comm *comm, const int *world_ranks, int count);

#endif
