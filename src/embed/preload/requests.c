#include "preload/requests.h"

#include "preload/comms.h"
#include "preload/handles.h"
#include "preload/job.h"
#include "preload/progress.h"
#include "shared/report.h"

#include <stdlib.h>

/* From here on a request is worth moving while the program computes. */
enum { LARGE_BYTES = 128 << 10 };

atomic_int requests_held;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct handles tokens;
static struct request *spare[2]; /* for reuse with their tokens, by whether they are persistent */
static struct request *_Atomic abandoned; /* freed by the program while they ran */

/* ---- Tokens ------------------------------------------------------------------------------- */

#ifdef OPEN_MPI
/* Open MPI 5's Fortran bindings write to the part of a persistent request that only a collective's
 * has. On one rank, only a collective that copies something gets a whole one. */
static int make_collective_token(MPI_Request *token)
{
    static char in, out;
    int (*init)(const void *, void *, int, MPI_Datatype, MPI_Op, MPI_Comm, MPI_Info, MPI_Request *);
    init = (__typeof__(init))symbol_of_host("PMPI_Allreduce_init");
    return init ? init(&in, &out, 1, pmpi.byte, MPI_BOR, pmpi.self, MPI_INFO_NULL, token)
                : MPI_ERR_UNSUPPORTED_OPERATION;
}
#else
static int make_collective_token(MPI_Request *token)
{
    (void)token;
    return MPI_ERR_UNSUPPORTED_OPERATION;
}
#endif

static void destroy(void *object)
{
    struct request *request = object;
    pmpi.Request_free(&request->token);
    free(request);
}

static struct request *create(bool persistent)
{
    struct request *request = calloc(1, sizeof *request);
    if (!request)
        return NULL;
    request->persistent = persistent;
    if ((!persistent || make_collective_token(&request->token)) &&
        pmpi.Recv_init(NULL, 0, pmpi.byte, 0, 0, job.own, &request->token)) {
        free(request);
        return NULL;
    }
    job_lock(&lock);
    bool added = handles_add(&tokens, (uintptr_t)request->token, request);
    job_unlock(&lock);
    if (!added)
        destroy(request);
    return added ? request : NULL;
}

static void count_held(int change)
{
    int held = atomic_load_explicit(&requests_held, memory_order_relaxed);
    atomic_store_explicit(&requests_held, held + change, memory_order_relaxed);
}

static struct request *take(bool persistent)
{
    job_lock(&lock);
    count_held(1);
    struct request *request = spare[persistent];
    if (request)
        spare[persistent] = request->next;
    job_unlock(&lock);
    return request ? request : create(persistent);
}

static void give_back(struct request *request)
{
    job_lock(&lock);
    count_held(-1);
    if (request) {
        request->next = spare[request->persistent];
        spare[request->persistent] = request;
    }
    job_unlock(&lock);
}

struct request *requests_find(MPI_Request handle)
{
    job_lock(&lock);
    struct request *request = handles_find(&tokens, (uintptr_t)handle);
    job_unlock(&lock);
    return request;
}

/* ---- A request's life --------------------------------------------------------------------- */

static void complete(struct embed_request *core)
{
    atomic_store_explicit(&((struct request *)core)->ended, true, memory_order_release);
}

static void release(struct request *request)
{
    if (request->active && !request_has_ended(request)) {
        job_lock(&lock);
        request->next = abandoned;
        abandoned = request;
        job_unlock(&lock);
        return;
    }
    embed_request_free(&request->core);
    embed_comm_release(request->record);
    if (request->excludes_thread)
        progress_admit_thread();
    request->record = NULL;
    request->active = false;
    give_back(request);
}

static void release_abandoned(void)
{
    progress_poll();
    job_lock(&lock);
    struct request *request = atomic_exchange(&abandoned, NULL);
    job_unlock(&lock);
    for (struct request *next; request; request = next) {
        next = request->next;
        release(request);
    }
}

static inline void hand_out(struct request *request, struct embed_comm *record, MPI_Comm comm,
                            MPI_Request *handle)
{
    embed_comm_hold(request->record = record);
    request->comm = comm;
    *handle = request->token;
    if (!request->persistent)
        request_start(request);
}

int requests_make(struct embed_comm *record, const struct embed_args *args, enum embed_mode mode,
                  MPI_Request *handle)
{
    if (atomic_load_explicit(&abandoned, memory_order_relaxed))
        release_abandoned();
    bool excluded = progress_exclude_thread(args->op);
    struct request *request = take(mode == EMBED_PERSISTENT);
    int error = request ? embed_request_init(&request->core, record, args, mode, complete)
                        : embed_no_memory("a request");
    if (error || !request) {
        if (excluded)
            progress_admit_thread();
        give_back(request);
        return error;
    }
    request->excludes_thread = excluded;
    request->large = request->core.call.bytes >= LARGE_BYTES;
    hand_out(request, record, args->comm, handle);
    return MPI_SUCCESS;
}

/* In bytes. For a reduction it is a guess. */
static size_t longest_block(const strata_call *call, int ranks)
{
    size_t longest = call->count * (call->op ? sizeof(double) : 1);
    if (call->neighbors)
        ranks = call->neighbors->source_count;
    for (int i = 0; call->out_counts && i < ranks; i++)
        longest = call->out_counts[i] > longest ? call->out_counts[i] : longest;
    for (int i = 0; call->collective == STRATA_SCATTERV && call->in_counts && i < ranks; i++)
        longest = call->in_counts[i] > longest ? call->in_counts[i] : longest;
    return longest;
}

bool requests_post(struct embed_comm *record, MPI_Comm comm, const strata_call *call,
                   MPI_Request *handle)
{
    if (atomic_load_explicit(&abandoned, memory_order_relaxed))
        return false;
    struct request *request = take(false);
    if (!request || !embed_request_post(&request->core, record, call, complete)) {
        give_back(request);
        return false;
    }
    request->excludes_thread = false;
    request->large = longest_block(call, record->ranks) >= LARGE_BYTES;
    hand_out(request, record, comm, handle);
    return true;
}

void request_start(struct request *request)
{
    request->active = true;
    atomic_store_explicit(&request->ended, false, memory_order_relaxed);
    embed_request_start(&request->core);
    if (progress_needs_notice || request->large)
        progress_expect(request->large);
}

void request_wait(struct request *request)
{
    progress_set_waiting(true);
    if (!request_has_ended(request))
        embed_request_wait(&request->core);
    progress_set_waiting(false);
    /* Another thread may still be completing it. */
    for (unsigned polls = 0; !request_has_ended(request); progress_pause(&polls))
        progress_poll();
}

int request_raise(const struct request *request, int error)
{
    bool freed = comms_find(request->comm) != request->record;
    return job_raise(freed ? pmpi.world : request->comm, error);
}

int request_retire(struct request *request, MPI_Request *handle)
{
    int error = request->core.error;
    request->active = false;
    if (error)
        request_raise(request, error);
    if (!request->persistent)
        request_free(request, handle);
    return error;
}

void request_free(struct request *request, MPI_Request *handle)
{
    *handle = pmpi.no_request;
    release(request);
}

/* What the program has left is freed too, unless it never ended. */
static void destroy_at_end(void *object)
{
    struct request *request = object;
    if (request->active && !request_has_ended(request))
        return;
    if (request->record) {
        embed_request_free(&request->core);
        embed_comm_release(request->record);
    }
    destroy(request);
}

void requests_clear(void)
{
    handles_clear(&tokens, destroy_at_end);
    spare[0] = spare[1] = NULL;
    abandoned = NULL;
    requests_held = 0;
}
