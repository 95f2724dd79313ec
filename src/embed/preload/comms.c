#include "preload/comms.h"

#include "preload/handles.h"
#include "preload/job.h"

struct comm_slot comm_slots[EMBED_SLOTS];

static struct handles records;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct comm_slot *slot_of(MPI_Comm comm) { return &comm_slots[embed_slot((uintptr_t)comm)]; }

static void fill(struct comm_slot *slot, MPI_Comm comm, struct embed_comm *record)
{
    atomic_store_explicit(&slot->record, record, memory_order_relaxed);
    atomic_store_explicit(&slot->handle, comm, memory_order_release);
}

struct embed_comm *comms_find(MPI_Comm comm)
{
    job_lock(&lock);
    struct embed_comm *record = handles_find(&records, (uintptr_t)comm);
    if (record && !(job.threads && slot_of(comm)->handle))
        fill(slot_of(comm), comm, record);
    job_unlock(&lock);
    return record;
}

static struct embed_comm *take(MPI_Comm comm)
{
    if (slot_of(comm)->handle == comm)
        fill(slot_of(comm), (MPI_Comm)0, NULL);
    return handles_remove(&records, (uintptr_t)comm);
}

struct embed_comm *comms_add(MPI_Comm comm, uint64_t id)
{
    struct embed_comm *record = embed_comm_create(id);
    job_lock(&lock);
    struct embed_comm *old = take(comm);
    bool added = record && handles_add(&records, (uintptr_t)comm, record);
    job_unlock(&lock);
    embed_comm_release(old);
    if (!added)
        embed_comm_release(record);
    return added ? record : NULL;
}

void comms_remove(MPI_Comm comm, const struct embed_comm *record)
{
    job_lock(&lock);
    struct embed_comm *old = handles_find(&records, (uintptr_t)comm) == record ? take(comm) : NULL;
    job_unlock(&lock);
    embed_comm_release(old);
}

static void release(void *record) { embed_comm_release(record); }

void comms_clear(void)
{
    for (int i = 0; i < EMBED_SLOTS; i++)
        fill(&comm_slots[i], (MPI_Comm)0, NULL);
    handles_clear(&records, release);
}
