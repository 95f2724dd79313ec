/* Nonblocking and persistent calls as Open MPI requests, completed from its progress loop. */
#include "coll/coll.h"

#include "ompi/mca/coll/base/coll_base_util.h"
#include "ompi/op/op.h"
#include "shared/request.h"

typedef struct coll_request {
    ompi_coll_base_nbc_request_t super; /* MPI_Ibcast and the like write to this part */
    struct embed_request shared;
    MPI_Op op; /* retained with `type` while MPI_Reduce_local may need them, or NULL */
    MPI_Datatype type;
} coll_request;

static ompi_request_t *as_ompi(coll_request *request) { return &request->super.super; }

static void complete(struct embed_request *shared)
{
    ompi_request_t *request =
        as_ompi((coll_request *)(void *)((char *)shared - offsetof(coll_request, shared)));
    if (shared->error) {
        /* Open MPI gives a collective request's error to MPI_COMM_WORLD's handler, and a
         * point-to-point request's to its own communicator's. */
        request->req_type = OMPI_REQUEST_PML;
        request->req_status.MPI_ERROR = shared->error;
    }
    ompi_request_complete(request, true);
}

/* MPI_Startall drops what this returns, so a failure is left for the wait to report. */
static int request_start(size_t count, ompi_request_t **handles)
{
    for (size_t i = 0; i < count; i++) {
        handles[i]->req_complete = REQUEST_PENDING;
        handles[i]->req_state = OMPI_REQUEST_ACTIVE;
        handles[i]->req_status.MPI_ERROR = MPI_SUCCESS;
        embed_request_start(&((coll_request *)handles[i])->shared);
    }
    return OMPI_SUCCESS;
}

static int request_free(ompi_request_t **handle)
{
    coll_request *request = (coll_request *)*handle;
    if (!REQUEST_COMPLETE(*handle))
        return MPI_ERR_REQUEST;
    embed_request_free(&request->shared);
    if (request->op) {
        OBJ_RELEASE(request->op);
        OBJ_RELEASE(request->type);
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

static void request_construct(coll_request *request)
{
    ompi_request_t *base = as_ompi(request);
    base->req_type = OMPI_REQUEST_COLL;
    base->req_status = ompi_status_empty;
    base->req_start = request_start;
    base->req_free = request_free;
    base->req_cancel = request_cancel;
}

static OBJ_CLASS_INSTANCE(coll_request, ompi_coll_base_nbc_request_t, request_construct, NULL);

int coll_request_create(coll_module *module, const struct embed_args *args, enum embed_mode mode,
                        ompi_request_t **handle)
{
    coll_request *request = OBJ_NEW(coll_request);
    if (!request)
        return embed_no_memory("a request");
    int error = embed_request_init(&request->shared, module->comm, args, mode, complete);
    if (error) {
        OBJ_RELEASE(request);
        return error;
    }
    request->op = request->shared.call.reducer ? args->op : NULL;
    request->type = args->recv.type;
    if (request->op) {
        OBJ_RETAIN(request->op);
        OBJ_RETAIN(request->type);
    }
    *handle = as_ompi(request);
    OMPI_REQUEST_INIT(*handle, mode == EMBED_PERSISTENT);
    (*handle)->req_complete = REQUEST_COMPLETED;
    (*handle)->req_mpi_object.comm = args->comm;
    OBJ_RETAIN(args->comm);
    return mode == EMBED_PERSISTENT ? MPI_SUCCESS : request_start(1, handle);
}
