#include "preload/comms.h"

#include "shared/comm.h"
#include "shared/pmpi.h"
#include "shared/report.h"

#include <limits.h>
#include <pthread.h>
#include <stdlib.h>

struct comm_slot comm_slots[EMBED_SLOTS];

static struct {
    bool running, threads;
    MPI_Comm own;   /* a copy of the world, with none of the program's messages or handlers */
    int record_key; /* the attribute that holds a communicator's struct embed_comm */
    struct embed_comm world, self;
} state;
static pthread_mutex_t slots_lock = PTHREAD_MUTEX_INITIALIZER;

/* The communicators that this thread is freeing. Their attributes' callbacks may still make
 * collective calls, before or after ours and in a different order on each rank. */
struct freeing {
    MPI_Comm handle;
    const struct freeing *outer;
};
static _Thread_local const struct freeing *freeing;

static int host_allgather(const void *mine, void *all, size_t bytes, void *context)
{
    (void)context;
    return bytes > INT_MAX ||
           pmpi.Allgather(mine, (int)bytes, MPI_BYTE, all, (int)bytes, MPI_BYTE, state.own);
}

static int host_max(uint64_t *values, int count, void *comm)
{
    return pmpi.Allreduce(MPI_IN_PLACE, values, count, MPI_UINT64_T, MPI_MAX, *(MPI_Comm *)comm);
}

/* A probe turns the host's progress engine only if it finds nothing, as this one never does. */
static void host_progress(void *context)
{
    int found;
    (void)context;
    pmpi.Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, state.own, &found, MPI_STATUS_IGNORE);
}

static void remember(const struct embed_comm *record)
{
    struct comm_slot *slot = &comm_slots[embed_slot((uintptr_t)record->handle)];
    if (embed_stats_on || (state.threads && slot->handle))
        return;
    pthread_mutex_lock(&slots_lock);
    if (!state.threads || !slot->handle) {
        slot->team = record->team;
        slot->handle = record->handle;
    }
    pthread_mutex_unlock(&slots_lock);
}

static void forget(struct comm_slot *slot)
{
    slot->team = NULL;
    slot->handle = (MPI_Comm)0;
}

static int copy_nothing(MPI_Comm comm, int key, void *extra, void *value, void *copy, int *copied)
{
    (void)comm, (void)key, (void)extra, (void)value, (void)copy;
    *copied = 0;
    return MPI_SUCCESS;
}

/* An attribute sees every way to free a communicator, those that bypass MPI_Comm_free included. */
static int delete_record(MPI_Comm comm, int key, void *value, void *extra)
{
    struct embed_comm *record = value;
    struct comm_slot *slot = &comm_slots[embed_slot((uintptr_t)record->handle)];
    (void)comm, (void)key, (void)extra;
    if (slot->handle == record->handle)
        forget(slot);
    embed_comm_release(record);
    free(record);
    return MPI_SUCCESS;
}

/* MPI_Finalize first deletes the attributes of MPI_COMM_SELF, the oldest last. So this runs after
 * the program's own callbacks, while MPI still works; any call later than that goes to the host. */
static int stop(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)key, (void)value, (void)extra;
    state.running = false;
    for (int i = 0; i < EMBED_SLOTS; i++)
        forget(&comm_slots[i]);
    int error = embed_stop();
    if (error)
        pmpi.Comm_call_errhandler(pmpi.world, error);
    pmpi.Comm_free_keyval(&state.record_key);
    return pmpi.Comm_free(&state.own);
}

void comms_start(void)
{
    strata_host host = STRATA_HOST_INIT;
    int level, stop_key;
    pmpi_load();
    pmpi.Query_thread(&level);
    state.threads = level == MPI_THREAD_MULTIPLE;
    state.world.handle = pmpi.world;
    state.self.handle = pmpi.self;
    pmpi.Comm_dup(pmpi.world, &state.own);
    pmpi.Comm_set_errhandler(state.own, MPI_ERRORS_RETURN);
    pmpi.packing = state.own;
    pmpi.Comm_create_keyval(copy_nothing, delete_record, &state.record_key, NULL);
    pmpi.Comm_create_keyval(copy_nothing, stop, &stop_key, NULL);
    pmpi.Comm_set_attr(pmpi.self, stop_key, NULL);
    pmpi.Comm_free_keyval(&stop_key);

    pmpi.Comm_rank(pmpi.world, &host.rank);
    pmpi.Comm_size(pmpi.world, &host.ranks);
    host.context = &state.own;
    host.allgather = host_allgather;
    host.progress = host_progress;
    embed_start(&host, state.threads, host_max);
    state.world.team = embed_job.world;
    state.running = true;
}

static bool is_being_freed(MPI_Comm comm)
{
    const struct freeing *entry = freeing;
    while (entry && entry->handle != comm)
        entry = entry->outer;
    return entry;
}

static int raise_error(MPI_Comm comm, int error)
{
    if (error && error != EMBED_FALL_BACK)
        pmpi.Comm_call_errhandler(comm, error);
    return error;
}

/* On an error, a handler has been called. */
static int find_record(MPI_Comm comm, struct embed_comm **record)
{
    int found = comm == pmpi.world || comm == pmpi.self;
    *record = comm == pmpi.world ? &state.world : &state.self;
    int error = found ? MPI_SUCCESS : pmpi.Comm_get_attr(comm, state.record_key, record, &found);
    if (error || found)
        return error;
    *record = calloc(1, sizeof **record);
    if (!*record)
        return raise_error(comm, embed_no_memory("the record of a communicator"));
    (*record)->handle = comm;
    error = pmpi.Comm_set_attr(comm, state.record_key, *record);
    if (error)
        free(*record);
    return error;
}

/* Sets *team if it succeeds. On an error, a handler has been called. */
static int find_team(const struct embed_args *args, strata_team **team)
{
    struct embed_comm *record = NULL;
    if (is_being_freed(args->comm))
        return embed_fall_back(args->collective, EMBED_BEING_FREED);
    if (!args->comm || args->comm == pmpi.no_comm)
        return embed_fall_back(args->collective, EMBED_BAD_ARGUMENT);
    int error = find_record(args->comm, &record);
    if (error || !record)
        return error;
    error = embed_comm_team(record, args->collective, TEAM_IF_BUSY, host_max, &record->handle);
    if (error)
        return raise_error(args->comm, error);
    remember(record);
    *team = record->team;
    return MPI_SUCCESS;
}

bool comms_serve(const struct embed_args *args, int *error)
{
    if (!state.running)
        return false;
    strata_team *team = comms_cached_team(args->comm);
    *error = team ? MPI_SUCCESS : find_team(args, &team);
    if (team)
        *error = raise_error(args->comm, embed_run(team, args, 0));
    return *error != EMBED_FALL_BACK;
}

int comms_free(MPI_Comm *comm, int (*host_free)(MPI_Comm *))
{
    void *record;
    int found = 0;
    if (!state.running || !comm || !*comm || *comm == pmpi.no_comm)
        return host_free(comm);
    int error = pmpi.Comm_get_attr(*comm, state.record_key, &record, &found);
    if (!error && found)
        error = pmpi.Comm_delete_attr(*comm, state.record_key);
    if (error)
        return error;
    const struct freeing entry = {*comm, freeing};
    freeing = &entry;
    error = host_free(comm);
    freeing = entry.outer;
    return error;
}
