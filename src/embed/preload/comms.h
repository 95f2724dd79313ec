/* The record of each communicator, by its handle. */
#ifndef PRELOAD_COMMS_H
#define PRELOAD_COMMS_H

#include "shared/comm.h"
#include "shared/types.h"

/* A cache that needs no lock. Under MPI_THREAD_MULTIPLE a slot is emptied only when its
 * communicator has been freed, so a thread that finds its handle also finds its record. */
struct comm_slot {
    _Atomic(MPI_Comm) handle;
    struct embed_comm *_Atomic record;
};
extern struct comm_slot comm_slots[EMBED_SLOTS] __attribute__((visibility("hidden")));

static inline struct embed_comm *comms_cached(MPI_Comm comm)
{
    struct comm_slot *slot = &comm_slots[embed_slot((uintptr_t)comm)];
    if (atomic_load_explicit(&slot->handle, memory_order_acquire) != comm)
        return NULL;
    return atomic_load_explicit(&slot->record, memory_order_relaxed);
}

/* NULL if the communicator has no record. */
struct embed_comm *comms_find(MPI_Comm comm);

/* Gives a new communicator its record, in place of any that its handle had. NULL if memory has run
 * out. */
struct embed_comm *comms_add(MPI_Comm comm, uint64_t id);

/* Does nothing if the handle has another record by now. */
void comms_remove(MPI_Comm comm, const struct embed_comm *record);

void comms_clear(void);

#endif
