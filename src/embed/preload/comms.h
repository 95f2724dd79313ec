/* The preload library's state: Strata from MPI_Init to MPI_Finalize, and the teams of handles. */
#ifndef PRELOAD_COMMS_H
#define PRELOAD_COMMS_H

#include "shared/call.h"
#include "shared/types.h"

/* Communicators that have teams, by the hash of their handle. A slot is emptied before its
 * communicator is freed, so a reused handle finds nothing. Under MPI_THREAD_MULTIPLE nothing else
 * empties it, so a thread that finds its handle also finds its team. While statistics are kept,
 * all slots stay empty and every call takes the path that counts. */
struct comm_slot {
    _Atomic(MPI_Comm) handle;
    strata_team *_Atomic team;
};
extern struct comm_slot comm_slots[EMBED_SLOTS] __attribute__((visibility("hidden")));

static inline strata_team *comms_cached_team(MPI_Comm comm)
{
    struct comm_slot *slot = &comm_slots[embed_slot((uintptr_t)comm)];
    if (atomic_load_explicit(&slot->handle, memory_order_acquire) != comm)
        return NULL;
    return atomic_load_explicit(&slot->team, memory_order_relaxed);
}

/* Follows the host's MPI_Init. */
void comms_start(void);

/* Runs any call. Returns false if the host is to; otherwise sets *error, having called the
 * communicator's handler. */
bool comms_serve(const struct embed_args *args, int *error);

/* Frees the communicator's team, then the communicator by `host_free`. */
int comms_free(MPI_Comm *comm, int (*host_free)(MPI_Comm *));

#endif
