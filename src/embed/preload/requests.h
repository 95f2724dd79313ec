/* Nonblocking and persistent collectives as MPI requests.
 *
 * The program holds a *token*: a persistent request of the host's that is never started. So the
 * handle is a real one in every language, and the host's waits and tests pass over it. Those of
 * completion.c look the token up and do the rest. */
#ifndef PRELOAD_REQUESTS_H
#define PRELOAD_REQUESTS_H

#include "shared/request.h"

struct request {
    struct embed_request core;
    MPI_Request token;
    MPI_Comm comm;
    struct embed_comm *record; /* held, to tell whether `comm` has been freed */
    bool persistent;
    bool excludes_thread;
    bool large;
    bool active;       /* started, and not yet returned by a wait or a test */
    atomic_bool ended; /* its latest start has completed */
    struct request *next;
};

/* Makes a request, and starts a nonblocking one. Returns what embed_request_init does. */
int requests_make(struct embed_comm *record, const struct embed_args *args, enum embed_mode mode,
                  MPI_Request *handle);

/* For a nonblocking call from shared/quick.h. On false it has done nothing. */
bool requests_post(struct embed_comm *record, MPI_Comm comm, const strata_call *call,
                   MPI_Request *handle);

/* Whether the program holds any token. */
extern atomic_int requests_held __attribute__((visibility("hidden")));

static inline bool requests_exist(void)
{
    return atomic_load_explicit(&requests_held, memory_order_relaxed);
}

/* NULL for a request of the host's. */
struct request *requests_find(MPI_Request handle);

static inline bool request_has_ended(const struct request *request)
{
    return atomic_load_explicit(&request->ended, memory_order_acquire);
}

void request_start(struct request *request);
void request_wait(struct request *request);

/* Hands an ended request back, as a wait does. Its error has been given to a handler. */
int request_retire(struct request *request, MPI_Request *handle);

/* A request that is still running is freed when it has ended. */
void request_free(struct request *request, MPI_Request *handle);

/* Gives an error to the handler of the request's communicator, and returns it. */
int request_raise(const struct request *request, int error);

void requests_clear(void);

#endif
