/* Nonblocking and persistent calls as Open MPI requests, completed from its progress loop. */
#include "coll/coll.h"

#include "ompi/mca/coll/base/coll_base_util.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct coll_request {
    ompi_coll_base_nbc_request_t super; /* MPI_Ibcast and the like write to this part */
    struct coll_request *next;
    coll_module *module;
    struct embed_call call;
    MPI_Datatype types[2]; /* retained, as the program may free them first */
    /* MPI lets each rank start persistent requests in its own order, while a team matches calls by
     * their order, so each has a team to itself. */
    strata_team *own_team;
    strata_request *strata; /* NULL while it is held, and if it could not be posted */
    int error;
    double started;
} coll_request;

/* The running requests, oldest first. The lock also covers a module whose founder is at work. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static coll_request *running, **running_end = &running;
static atomic_bool any_running;

static ompi_request_t *as_ompi(coll_request *request) { return &request->super.super; }

static void append(coll_request *request)
{
    request->next = NULL;
    *running_end = request;
    running_end = &request->next;
    atomic_store_explicit(&any_running, true, memory_order_relaxed);
}

static void activate(coll_request *request)
{
    as_ompi(request)->req_complete = REQUEST_PENDING;
    as_ompi(request)->req_state = OMPI_REQUEST_ACTIVE;
    as_ompi(request)->req_status.MPI_ERROR = MPI_SUCCESS;
    request->started = embed_stats_clock();
}

/* ---- Completion --------------------------------------------------------------------------- */

static bool has_ended(coll_request *request)
{
    if (request->error || !request->strata)
        return request->error != MPI_SUCCESS;
    bool done = false;
    strata_status status = strata_test(request->strata, &done);
    if (status != STRATA_OK)
        request->error = embed_error(status);
    return done || status != STRATA_OK;
}

/* Unlinks the requests that have ended. A communicator's are reported in order, so that a pass
 * tests only one that is unfinished, however many are outstanding. */
static coll_request *take_ended(void)
{
    static uint64_t pass;
    pass++;
    coll_request *ended = NULL, **ended_end = &ended, **link = &running;
    for (coll_request *request; (request = *link);) {
        bool in_order = !request->own_team;
        if ((in_order && request->module->stalled_in_pass == pass) || !has_ended(request)) {
            if (in_order)
                request->module->stalled_in_pass = pass;
            link = &request->next;
            continue;
        }
        *link = request->next;
        request->next = NULL;
        *ended_end = request;
        ended_end = &request->next;
    }
    running_end = link;
    atomic_store_explicit(&any_running, running != NULL, memory_order_relaxed);
    return ended;
}

static void complete(coll_request *request)
{
    if (!request->error)
        request->error = embed_call_unpack(&request->call);
    if (request->error) {
        /* Open MPI gives a collective request's error to MPI_COMM_WORLD's handler, and a
         * point-to-point request's to its own communicator's. */
        as_ompi(request)->req_type = OMPI_REQUEST_PML;
        as_ompi(request)->req_status.MPI_ERROR = request->error;
    } else if (embed_stats_on) {
        embed_stats_served(request->call.call.collective, strata_request_algorithm(request->strata),
                           request->started);
    }
    if (!request->own_team) {
        strata_request_free(request->strata);
        request->strata = NULL;
    }
    ompi_request_complete(as_ompi(request), true);
}

int coll_progress(void)
{
    if (!atomic_load_explicit(&any_running, memory_order_relaxed) || pthread_mutex_trylock(&lock))
        return 0;
    coll_request *request = take_ended();
    pthread_mutex_unlock(&lock);
    int completed = 0;
    for (coll_request *next; request; request = next, completed++) {
        next = request->next;
        complete(request);
    }
    return completed;
}

/* ---- Making and freeing ------------------------------------------------------------------- */

static int request_free(ompi_request_t **handle)
{
    coll_request *request = (coll_request *)*handle;
    if (!REQUEST_COMPLETE(*handle))
        return MPI_ERR_REQUEST;
    strata_team_free(request->own_team);
    embed_call_free(&request->call);
    for (int i = 0; i < 2; i++) {
        if (request->types[i])
            OBJ_RELEASE(request->types[i]);
    }
    /* Open MPI frees a failed request first, and then looks for its communicator's handler. */
    if (!(*handle)->req_status.MPI_ERROR)
        OBJ_RELEASE((*handle)->req_mpi_object.comm);
    OMPI_REQUEST_FINI(*handle);
    OBJ_RELEASE(request);
    *handle = MPI_REQUEST_NULL;
    return OMPI_SUCCESS;
}

static int request_cancel(ompi_request_t *request, int complete_too)
{
    (void)request;
    (void)complete_too;
    return MPI_ERR_REQUEST;
}

/* MPI_Startall drops what this returns, so a failure is left for the wait to report. */
static int request_start(size_t count, ompi_request_t **handles)
{
    for (size_t i = 0; i < count; i++) {
        coll_request *request = (coll_request *)handles[i];
        activate(request);
        request->error = embed_call_pack(&request->call);
        strata_status status = request->error ? STRATA_OK : strata_start(request->strata);
        if (status != STRATA_OK)
            request->error = embed_error(status);
        pthread_mutex_lock(&lock);
        append(request);
        pthread_mutex_unlock(&lock);
    }
    return OMPI_SUCCESS;
}

static void request_construct(coll_request *request)
{
    memset(&request->next, 0, sizeof *request - offsetof(coll_request, next));
    ompi_request_t *base = as_ompi(request);
    base->req_type = OMPI_REQUEST_COLL;
    base->req_status = ompi_status_empty;
    base->req_start = request_start;
    base->req_free = request_free;
    base->req_cancel = request_cancel;
}

static OBJ_CLASS_INSTANCE(coll_request, ompi_coll_base_nbc_request_t, request_construct, NULL);

static MPI_Datatype retain_if_staged(const struct embed_side *side)
{
    if (!side->staged)
        return NULL;
    OBJ_RETAIN(side->type);
    return side->type;
}

/* Makes an inactive request. It keeps the communicator, and so the team, alive. */
static int request_create(coll_module *module, const struct embed_args *args, bool persistent,
                          coll_request **result)
{
    struct embed_call call;
    int error = embed_call_init(&call, args, ompi_comm_rank(args->comm), ompi_comm_size(args->comm),
                                component_parameters.min_bytes);
    if (error)
        return error;
    coll_request *request = OBJ_NEW(coll_request);
    if (!request) {
        embed_call_free(&call);
        return embed_no_memory("a request");
    }
    OMPI_REQUEST_INIT(as_ompi(request), persistent);
    as_ompi(request)->req_complete = REQUEST_COMPLETED;
    as_ompi(request)->req_mpi_object.comm = args->comm;
    OBJ_RETAIN(args->comm);
    request->module = module;
    request->call = call;
    request->types[0] = retain_if_staged(&call.in);
    request->types[1] = retain_if_staged(&call.out);
    *result = request;
    return MPI_SUCCESS;
}

/* Frees a request that the program never saw, and returns `error`. */
static int discard(coll_request *request, int error)
{
    ompi_request_t *handle = as_ompi(request);
    handle->req_complete = REQUEST_COMPLETED;
    request_free(&handle);
    return error;
}

/* ---- Nonblocking calls -------------------------------------------------------------------- */

static int post(coll_request *request)
{
    strata_call *call = &request->call.call;
    strata_status status = strata_post(request->module->comm.team, call, &request->strata);
    if (status != STRATA_OK)
        return embed_refusal(call->collective, status);
    pthread_mutex_lock(&lock);
    append(request);
    pthread_mutex_unlock(&lock);
    return MPI_SUCCESS;
}

/* With the lock held. It does nothing until the founder has finished. Whether a call was held
 * depends on timing, so none that might have been may fall back. */
static void release(coll_request *request)
{
    const struct embed_comm *comm = &request->module->comm;
    strata_status status =
        comm->team ? strata_post(comm->team, &request->call.call, &request->strata) : STRATA_OK;
    request->error = status ? embed_error(status) : comm->error;
}

void coll_release_held(coll_module *module, strata_team *team, int error)
{
    pthread_mutex_lock(&lock);
    module->comm.team = team;
    module->comm.error = error;
    for (coll_request *request = running; request; request = request->next)
        if (request->module == module)
            release(request);
    pthread_mutex_unlock(&lock);
}

static int hold(coll_request *request)
{
    pthread_mutex_lock(&lock);
    release(request);
    append(request);
    pthread_mutex_unlock(&lock);
    return MPI_SUCCESS;
}

static int make_nonblocking(coll_module *module, const struct embed_args *args,
                            ompi_request_t **handle)
{
    if (!coll_mpi_is_open())
        return EMBED_FALL_BACK;
    if (embed_job.reproducible && !module->founder && embed_comm_is_new(&module->comm))
        coll_founder_start(module);
    int error = module->founder
                    ? MPI_SUCCESS
                    : embed_comm_team(&module->comm, args->collective, TEAM_IF_MADE, NULL, NULL);
    coll_request *request = NULL;
    if (!error)
        error = request_create(module, args, false, &request);
    if (!request)
        return error;
    activate(request);
    error = embed_call_pack(&request->call);
    if (!error)
        error = module->founder ? hold(request) : post(request);
    if (error)
        return discard(request, error);
    *handle = as_ompi(request);
    return MPI_SUCCESS;
}

/* ---- Persistent calls --------------------------------------------------------------------- */

static int make_persistent(coll_module *module, const struct embed_args *args,
                           ompi_request_t **handle)
{
    coll_request *request = NULL;
    int error = coll_find_team(module, args->collective, TEAM_NOW);
    if (!error)
        error = request_create(module, args, true, &request);
    if (!request)
        return error;
    strata_status status = strata_team_dup(module->comm.team, NULL, &request->own_team);
    if (status == STRATA_ERR_RESOURCE)
        return discard(request, embed_fall_back(args->collective, EMBED_NO_TEAM));
    if (status == STRATA_OK)
        status = strata_prepare(request->own_team, &request->call.call, &request->strata);
    if (status != STRATA_OK)
        return discard(request, embed_refusal(args->collective, status));
    *handle = as_ompi(request);
    return MPI_SUCCESS;
}

/* ---- Either ------------------------------------------------------------------------------- */

static int skip_on_error(coll_module *module, int error)
{
    if (!error || error == EMBED_FALL_BACK)
        return error;
    if (module->founder)
        coll_founder_join(module);
    if (module->comm.team)
        embed_skip(module->comm.team);
    return error;
}

int coll_post(coll_module *module, const struct embed_args *args, ompi_request_t **handle)
{
    return skip_on_error(module, make_nonblocking(module, args, handle));
}

int coll_prepare(coll_module *module, const struct embed_args *args, ompi_request_t **handle)
{
    return skip_on_error(module, make_persistent(module, args, handle));
}
