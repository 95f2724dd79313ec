/* Every form of every collective, made from the table in shared/signatures.h. A call tries the
 * short way of shared/quick.h, then the general one, and then the host. */
#include "preload/comms.h"
#include "preload/job.h"
#include "preload/progress.h"
#include "preload/requests.h"
#include "preload/tables.h"
#include "shared/host_call.h"
#include "shared/quick.h"
#include "shared/report.h"
#include "shared/run.h"

/* `request` is NULL for a blocking call. */
QUICK bool served_quickly(const struct embed_args *args, MPI_Request *request)
{
    struct embed_comm *record = comms_cached(args->comm);
    strata_call call;
    if (!record || !embed_quick_call(&call, record, args))
        return false;
    return request ? requests_post(record, args->comm, &call, request)
                   : strata_run(record->team, &call) == STRATA_OK;
}

/* After the call, so that no peer waits meanwhile. */
QUICK int served(void)
{
    progress_host_now_and_then();
    return MPI_SUCCESS;
}

/* ---- The general way ---------------------------------------------------------------------- */

/* A communicator whose making we did not see gets its record now. Returns an error that a handler
 * has had, or EMBED_FALL_BACK. */
static int find_record(const struct embed_args *args, struct embed_comm **record)
{
    if (!job.running)
        return EMBED_FALL_BACK;
    *record = comms_find(args->comm);
    if (*record)
        return MPI_SUCCESS;
    if (!args->comm || args->comm == pmpi.no_comm)
        return embed_fall_back(args->collective, EMBED_BAD_ARGUMENT);
    int error = pmpi.Comm_size(args->comm, &(int){0});
    if (!error && !(*record = comms_add(args->comm, EMBED_NO_ID)))
        error = job_raise(args->comm, embed_no_memory("the record of a communicator"));
    return error;
}

static int run(struct embed_comm *record, const struct embed_args *args)
{
    bool excluded = embed_requests_running() && progress_exclude_thread(args->op);
    int error = embed_run(record, args);
    if (excluded)
        progress_admit_thread();
    return error;
}

/* Returns as find_record does. `request` is NULL for a blocking call. */
static int serve(const struct embed_args *args, enum embed_mode mode, MPI_Request *request)
{
    struct embed_comm *record = comms_cached(args->comm);
    int error = record ? MPI_SUCCESS : find_record(args, &record);
    if (error)
        return error;
    if (mode == EMBED_BLOCKING)
        error = run(record, args);
    else if (request)
        error = requests_make(record, args, mode, request);
    else
        error = embed_fall_back(args->collective, EMBED_BAD_ARGUMENT);
    if (!error)
        return served();
    return error == EMBED_FALL_BACK ? error : job_raise(args->comm, error);
}

/* As serve, but it also stands in for a function that the host lacks. */
static int serve_or_stand_in(const struct embed_args *args, enum embed_mode mode,
                             MPI_Request *request, enum entry entry)
{
    int error = serve(args, mode, request);
    bool missing = error == EMBED_FALL_BACK && entry_host(entry) == (any_function *)entry_missing;
    return missing ? embed_host_call(args, mode, request) : error;
}

/* ---- The functions ------------------------------------------------------------------------ */

#define ARGS(which, SIGNATURE, C, D)                                                               \
    (&(const struct embed_args){                                                                   \
        .collective = (which), .large = sizeof(C) > sizeof(int), SIGNATURE(AS_FIELD, C, D)})

#define BLOCKING(name, collective, SIGNATURE, C, D)                                                \
    static int serve_##name(SIGNATURE(AS_PARAMETER, C, D))                                         \
    {                                                                                              \
        if (served_quickly(ARGS(collective, SIGNATURE, C, D), NULL))                               \
            return served();                                                                       \
        int error = serve_or_stand_in(ARGS(collective, SIGNATURE, C, D), EMBED_BLOCKING, NULL,     \
                                      ENTRY_##name);                                               \
        return error == EMBED_FALL_BACK ? HOST(name)(SIGNATURE(AS_ARGUMENT, C, D)) : error;        \
    }

#define NONBLOCKING(name, collective, SIGNATURE, C, D)                                             \
    static int serve_##name(SIGNATURE(AS_PARAMETER, C, D), MPI_Request *request)                   \
    {                                                                                              \
        if (request && served_quickly(ARGS(collective, SIGNATURE, C, D), request))                 \
            return served();                                                                       \
        int error = serve_or_stand_in(ARGS(collective, SIGNATURE, C, D), EMBED_NONBLOCKING,        \
                                      request, ENTRY_##name);                                      \
        return error == EMBED_FALL_BACK ? HOST(name)(SIGNATURE(AS_ARGUMENT, C, D), request)        \
                                        : error;                                                   \
    }

#define PERSISTENT(name, collective, SIGNATURE, C, D)                                              \
    static int serve_##name(SIGNATURE(AS_PARAMETER, C, D), MPI_Info info, MPI_Request *request)    \
    {                                                                                              \
        int error = serve_or_stand_in(ARGS(collective, SIGNATURE, C, D), EMBED_PERSISTENT,         \
                                      request, ENTRY_##name);                                      \
        return error == EMBED_FALL_BACK ? HOST(name)(SIGNATURE(AS_ARGUMENT, C, D), info, request)  \
                                        : error;                                                   \
    }

#define PLAIN(...) PLAIN_FORMS(BLOCKING, NONBLOCKING, PERSISTENT, __VA_ARGS__)
#define LARGE(...) LARGE_FORMS(BLOCKING, NONBLOCKING, PERSISTENT, __VA_ARGS__)

EMBED_COLLECTIVES(PLAIN)
EMBED_COUNTED_COLLECTIVES(LARGE)

#define EACH SERVED_BY
entry_table collective_entries = {EACH_COLLECTIVE};
