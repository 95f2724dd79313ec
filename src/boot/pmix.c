/* A host made of PMIx calls. PMIx counts its users, so an MPI library can share it.
 *
 * A process cannot join its job a second time. So that a later strata_init or MPI_Init works, the
 * connection outlives the last world, and ends when the process exits. */
#include "base/log.h"
#include "base/status.h"
#include "base/util.h"
#include "boot/boot.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h> /* PMIx's headers use it without including it */
#include <unistd.h>

#include <pmix.h>

enum { FETCH_SECONDS = 60 };

static pmix_proc_t self;
static uint32_t job_size;
static pid_t connected; /* the process that connected, which a child of fork is not */
static atomic_int worlds;
static struct boot_patience patience;

/* Why PMIx failed this process, perhaps alone. It is then out of step with its job for good. */
static char breakdown[STATUS_MESSAGE_BYTES];

/* The launcher keeps keys for the whole job, so no exchange reuses one, even in a later world. */
static atomic_uint exchanges;

static pmix_proc_t process(pmix_rank_t rank)
{
    pmix_proc_t named = self;
    named.rank = rank;
    return named;
}

static bool succeeded(const char *function, pmix_status_t answer)
{
    if (answer != PMIX_SUCCESS && !*breakdown)
        (void)snprintf(breakdown, sizeof breakdown, "%s gave %s", function,
                       PMIx_Error_string(answer));
    return answer == PMIX_SUCCESS;
}

/* ---- Fences ---- */

/* Static, as PMIx may answer after the waiter has timed out. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t change;
    bool over;
    pmix_status_t answer;
} fence_state = {.lock = PTHREAD_MUTEX_INITIALIZER, .change = PTHREAD_COND_INITIALIZER};

static void end_fence(pmix_status_t answer, void *context)
{
    (void)context;
    pthread_mutex_lock(&fence_state.lock);
    fence_state.answer = answer;
    fence_state.over = true;
    pthread_cond_signal(&fence_state.change);
    pthread_mutex_unlock(&fence_state.lock);
}

/* Waits for up to a twentieth of a second. */
static bool fence_ends_soon(void)
{
    enum { SECOND = 1000000000 };
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    long nanoseconds = until.tv_nsec + SECOND / 20;
    until = (struct timespec){until.tv_sec + nanoseconds / SECOND, nanoseconds % SECOND};
    pthread_mutex_lock(&fence_state.lock);
    if (!fence_state.over)
        pthread_cond_timedwait(&fence_state.change, &fence_state.lock, &until);
    bool over = fence_state.over;
    fence_state.over = false;
    pthread_mutex_unlock(&fence_state.lock);
    return over;
}

/* PMIx does not tell who is missing. Two ranks speak, since one may be. */
static bool await_fence(void)
{
    double start = seconds_now();
    for (double warn_at = patience.warn_after; !fence_ends_soon();) {
        double waited = seconds_now() - start;
        if (patience.timeout > 0 && waited >= patience.timeout) {
            (void)snprintf(breakdown, sizeof breakdown,
                           "timed out after %.1f s, as some rank has not called strata_init",
                           waited);
            return false;
        }
        if (warn_at > 0 && waited >= warn_at && self.rank < 2) {
            log_message(STRATA_LOG_WARNING,
                        "rank %u has waited %.1f s for all ranks to call strata_init", self.rank,
                        waited);
            warn_at = 2 * waited;
        }
    }
    return succeeded("PMIx_Fence_nb", fence_state.answer);
}

/* Passes when every rank has come, and brings what they have published. */
static bool fence(void)
{
    static pmix_proc_t everyone;
    static pmix_info_t collect = {.key = PMIX_COLLECT_DATA,
                                  .value = {PMIX_BOOL, .data.flag = true}};
    everyone = process(PMIX_RANK_WILDCARD);
    pmix_status_t answer = PMIx_Fence_nb(&everyone, 1, &collect, 1, end_fence, NULL);
    return answer == PMIX_OPERATION_SUCCEEDED ||
           (succeeded("PMIx_Fence_nb", answer) && await_fence());
}

/* ---- The host ---- */

static bool publish(const char *key, const void *data, size_t bytes)
{
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)data, bytes}};
    return succeeded("PMIx_Put", PMIx_Put(PMIX_GLOBAL, key, &value)) &&
           succeeded("PMIx_Commit", PMIx_Commit());
}

static pmix_status_t fetch(pmix_rank_t rank, const char *key, void *data, size_t bytes)
{
    /* Not PMIX_IMMEDIATE: with it, PRRTE's server overlooks what the fence collected. */
    pmix_info_t limit = {.key = PMIX_TIMEOUT, .value = {PMIX_INT, .data.integer = FETCH_SECONDS}};
    pmix_proc_t owner = process(rank);
    pmix_value_t *value = NULL;
    pmix_status_t answer = PMIx_Get(&owner, key, &limit, 1, &value);
    if (answer != PMIX_SUCCESS)
        return answer;
    bool fits = value->type == PMIX_BYTE_OBJECT && value->data.bo.size == bytes;
    if (fits)
        memcpy(data, value->data.bo.bytes, bytes);
    PMIX_VALUE_RELEASE(value);
    return fits ? PMIX_SUCCESS : PMIX_ERR_TYPE_MISMATCH;
}

static int allgather(const void *mine, void *all, size_t bytes, void *context)
{
    (void)context;
    pmix_key_t key;
    (void)snprintf(key, sizeof key, "strata.%u", atomic_fetch_add(&exchanges, 1));

    /* A rank that cannot publish still fences, so that the others fail too instead of waiting. */
    bool good = publish(key, mine, bytes);
    good &= fence();
    for (pmix_rank_t rank = 0; good && rank < job_size; rank++)
        good = succeeded("PMIx_Get", fetch(rank, key, (char *)all + rank * bytes, bytes));
    return good ? 0 : -1;
}

static void release(bool together, void *context)
{
    (void)context;
    /* A launcher's daemon may stop answering slower ranks once its own have left. */
    pmix_proc_t everyone = process(PMIX_RANK_WILDCARD);
    if (together)
        succeeded("PMIx_Fence", PMIx_Fence(&everyone, 1, NULL, 0));
    else if (*breakdown) /* start-up knows only that the allgather failed */
        status_explain("%s: %s", strata_last_error(), breakdown);
    worlds--;
}

/* A process that others may be waiting for does not sign off, so that the launcher ends the job. */
static void disconnect(void)
{
    if (connected == getpid() && worlds == 0 && !*breakdown)
        PMIx_Finalize(NULL, 0);
}

static strata_status learn_job_size(void)
{
    pmix_proc_t job = process(PMIX_RANK_WILDCARD);
    pmix_value_t *value = NULL;
    pmix_status_t answer = PMIx_Get(&job, PMIX_JOB_SIZE, NULL, 0, &value);
    if (answer != PMIX_SUCCESS)
        return FAIL(STRATA_ERR_HOST, "the PMIx launcher does not tell the job's size: %s",
                    PMIx_Error_string(answer));
    job_size = value->type == PMIX_UINT32 ? value->data.uint32 : 0;
    PMIX_VALUE_RELEASE(value);
    if (self.rank >= job_size || job_size > INT_MAX)
        return FAIL(STRATA_ERR_HOST, "the PMIx launcher calls this rank %u of %u", self.rank,
                    job_size);
    return STRATA_OK;
}

static strata_status connect_to_launcher(void)
{
    pmix_status_t answer = PMIx_Init(&self, NULL, 0);
    if (answer != PMIX_SUCCESS)
        return FAIL(STRATA_ERR_HOST,
                    "the environment names a PMIx launcher that does not answer: %s",
                    PMIx_Error_string(answer));
    TRY(learn_job_size());
    if (atexit(disconnect) != 0)
        return FAIL_NO_MEMORY("an exit handler");
    connected = getpid();
    return STRATA_OK;
}

static strata_status be_connected(void)
{
    /* After a PMIx_Init that finds no launcher, PMIx 6 lets a second succeed, as a job of one. */
    if (*breakdown)
        return FAIL(STRATA_ERR_HOST, "this process has lost its PMIx job: %s", breakdown);
    if (connected && connected != getpid())
        return FAIL(STRATA_ERR_HOST, "a child of fork cannot join its parent's job");
    strata_status status = connected ? STRATA_OK : connect_to_launcher();
    if (status != STRATA_OK)
        (void)snprintf(breakdown, sizeof breakdown, "%s", strata_last_error());
    return status;
}

strata_status boot_pmix_host(struct boot_patience wanted, strata_host *host)
{
    TRY(be_connected());
    patience = wanted;
    worlds++;
    host->rank = (int)self.rank;
    host->ranks = (int)job_size;
    host->allgather = allgather;
    host->release = release;
    return STRATA_OK;
}
