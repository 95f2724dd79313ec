/* Starts Strata after the host's MPI_Init, and stops it inside MPI_Finalize. */
#include "preload/comms.h"
#include "preload/job.h"
#include "preload/keys.h"
#include "preload/presence.h"
#include "preload/progress.h"
#include "preload/requests.h"
#include "preload/tables.h"
#include "shared/report.h"

#include <limits.h>
#include <string.h>

static int host_allgather(const void *mine, void *all, size_t bytes, void *context)
{
    (void)context;
    return bytes > INT_MAX ||
           pmpi.Allgather(mine, (int)bytes, pmpi.byte, all, (int)bytes, pmpi.byte, job.own);
}

static int host_allreduce(double *values, int count, MPI_Op op, void *context)
{
    (void)context;
    return pmpi.Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, op, job.own);
}

static int copy_nothing(MPI_Comm comm, int key, void *extra, void *value, void *copy, int *copied)
{
    (void)comm, (void)key, (void)extra, (void)value, (void)copy;
    *copied = 0;
    return MPI_SUCCESS;
}

/* MPI_Finalize first deletes the attributes of MPI_COMM_SELF, the oldest last. So this runs after
 * the program's own callbacks, while MPI still works; any call later than that goes to the host. */
static int stop(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)comm, (void)key, (void)value, (void)extra;
    progress_poll();
    job.running = false;
    progress_close();
    int error = embed_stop();
    requests_clear();
    comms_clear();
    if (error)
        job_raise(pmpi.world, error);
    return pmpi.Comm_free(&job.own);
}

static void stop_in_finalize(void)
{
    int key;
    pmpi.Comm_create_keyval(copy_nothing, stop, &key, NULL);
    pmpi.Comm_set_attr(pmpi.self, key, NULL);
    pmpi.Comm_free_keyval(&key);
}

static void start(void)
{
    struct embed_host host = {.strata = STRATA_HOST_INIT, .allreduce = host_allreduce};
    int level;
    pmpi.Comm_rank(pmpi.world, &host.strata.rank);
    pmpi.Comm_size(pmpi.world, &host.strata.ranks);
    if (!presence_of_all(host.strata.rank, host.strata.ranks, &job.own))
        return;
    pmpi.Comm_set_errhandler(job.own, MPI_ERRORS_RETURN);
    pmpi.packing = job.own;
    pmpi.Query_thread(&level);
    host.threads = job.threads = level == MPI_THREAD_MULTIPLE;
    host.own_thread = true;
    host.needs_thread = progress_open();
    host.strata.allgather = host_allgather;
    host.strata.progress = progress_host;
    embed_start(&host);
    stop_in_finalize();
    if (!comms_add(pmpi.world, EMBED_WORLD_ID) || !comms_add(pmpi.self, EMBED_SELF_ID))
        job_raise(pmpi.world, embed_no_memory("the record of a communicator"));
    job.running = true;
}

static bool setting_is(const char *name, const char *value)
{
    char text[16];
    return strata_setting(name, text, sizeof text) == STRATA_OK && strcmp(text, value) == 0;
}

/* With nothing to serve or count, Strata does nothing at all. An MPI_Init may call
 * MPI_Init_thread, and the program may call either a second time. */
static bool prepare(void)
{
    static atomic_bool called;
    if (atomic_exchange(&called, true) ||
        (setting_is("SERVE", "none") && setting_is("STATS", "off")))
        return false;
    keys_put();
    return true;
}

static int serve_MPI_Init(int *argc, char ***argv)
{
    bool wanted = prepare();
    int error = HOST(MPI_Init)(argc, argv);
    if (wanted && !error)
        start();
    return error;
}

static int serve_MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    bool wanted = prepare();
    int error = HOST(MPI_Init_thread)(argc, argv, required, provided);
    if (wanted && !error)
        start();
    return error;
}

any_function *PRELOAD_ABI(enum entry entry)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, pmpi_load);
    static entry_table start_entries = {START_ENTRIES(SERVED_BY)};
    any_function *const *tables[] = {start_entries, object_entries, completion_entries};
    for (size_t i = 0; i < sizeof tables / sizeof *tables; i++)
        if (tables[i][entry])
            return tables[i][entry];
    return collective_entries[entry];
}
