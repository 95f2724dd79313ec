/* Talks to a PMIx launcher. PMIx counts its users, so an MPI library can share it. */
#include "base/dynamic.h"
#include "base/status.h"
#include "boot/launcher.h"
#include "boot/pmix_folder.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h> /* PMIx's headers use it without including it */
#include <time.h>

#include <pmix.h>

enum { GET_SECONDS = 60 };

static struct {
    __typeof__(PMIx_Init) *Init;
    __typeof__(PMIx_Put) *Put;
    __typeof__(PMIx_Commit) *Commit;
    __typeof__(PMIx_Fence_nb) *Fence_nb;
    __typeof__(PMIx_Get) *Get;
    __typeof__(PMIx_Finalize) *Finalize;
    __typeof__(PMIx_Error_string) *Error_string;
} pmix;

static pmix_proc_t self, everyone;

static strata_status check(const char *function, pmix_status_t answer)
{
    if (answer == PMIX_SUCCESS)
        return STRATA_OK;
    return FAIL(STRATA_ERR_HOST, "%s gave %s", function, pmix.Error_string(answer));
}

/* ---- Fences ---- */

/* Static, as PMIx may answer after the waiter has timed out. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t change;
    bool over;
    pmix_status_t answer;
} fence = {.lock = PTHREAD_MUTEX_INITIALIZER, .change = PTHREAD_COND_INITIALIZER};

static void end_fence(pmix_status_t answer, void *context)
{
    (void)context;
    pthread_mutex_lock(&fence.lock);
    fence.answer = answer;
    fence.over = true;
    pthread_cond_signal(&fence.change);
    pthread_mutex_unlock(&fence.lock);
}

static strata_status begin_fence(void)
{
    static pmix_info_t collect = {.key = PMIX_COLLECT_DATA,
                                  .value = {PMIX_BOOL, .data.flag = true}};
    pmix_status_t answer = pmix.Fence_nb(&everyone, 1, &collect, 1, end_fence, NULL);
    if (answer != PMIX_OPERATION_SUCCEEDED)
        return check("PMIx_Fence_nb", answer);
    end_fence(PMIX_SUCCESS, NULL);
    return STRATA_OK;
}

static strata_status poll_fence(bool *ended)
{
    enum { SECOND = 1000000000 };
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    long nanoseconds = until.tv_nsec + FENCE_POLL_MILLISECONDS * 1000000L;
    until = (struct timespec){until.tv_sec + nanoseconds / SECOND, nanoseconds % SECOND};
    pthread_mutex_lock(&fence.lock);
    if (!fence.over)
        pthread_cond_timedwait(&fence.change, &fence.lock, &until);
    *ended = fence.over;
    fence.over = false;
    pthread_mutex_unlock(&fence.lock);
    return *ended ? check("PMIx_Fence_nb", fence.answer) : STRATA_OK;
}

/* ---- Keys ---- */

static strata_status put(const char *key, const void *data, size_t bytes)
{
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)data, bytes}};
    TRY(check("PMIx_Put", pmix.Put(PMIX_GLOBAL, key, &value)));
    return check("PMIx_Commit", pmix.Commit());
}

/* PMIX_VALUE_RELEASE would link to the library. We ask only for numbers and byte objects. */
static void free_value(pmix_value_t *value)
{
    if (value->type == PMIX_BYTE_OBJECT)
        free(value->data.bo.bytes);
    free(value);
}

static strata_status get(int rank, const char *key, void *data, size_t bytes)
{
    /* Not PMIX_IMMEDIATE: with it, PRRTE's server overlooks what the fence collected. */
    pmix_info_t limit = {.key = PMIX_TIMEOUT, .value = {PMIX_INT, .data.integer = GET_SECONDS}};
    pmix_proc_t owner = self;
    pmix_value_t *value = NULL;
    owner.rank = (pmix_rank_t)rank;
    TRY(check("PMIx_Get", pmix.Get(&owner, key, &limit, 1, &value)));
    bool fits = value->type == PMIX_BYTE_OBJECT && value->data.bo.size == bytes;
    if (fits)
        memcpy(data, value->data.bo.bytes, bytes);
    free_value(value);
    return fits ? STRATA_OK : FAIL(STRATA_ERR_HOST, "rank %d runs another version of Strata", rank);
}

/* ---- Connecting ---- */

static bool load(void)
{
    static const struct dynamic_library library = {"libpmix.so.2", PMIX_FOLDER};
    void *handle = dynamic_open(&library);
#define FIND(name) dynamic_find(handle, "PMIx_" #name, &pmix.name)
    return handle && FIND(Init) && FIND(Put) && FIND(Commit) && FIND(Fence_nb) && FIND(Get) &&
           FIND(Finalize) && FIND(Error_string);
#undef FIND
}

static strata_status connect_to_pmix(int *rank, int *ranks)
{
    if (!load())
        return FAIL(STRATA_ERR_HOST, "a PMIx launcher started this job: %s", strata_last_error());
    pmix_status_t answer = pmix.Init(&self, NULL, 0);
    if (answer != PMIX_SUCCESS)
        return FAIL(STRATA_ERR_HOST,
                    "the environment names a PMIx launcher that does not answer: %s",
                    pmix.Error_string(answer));
    everyone = self;
    everyone.rank = PMIX_RANK_WILDCARD;
    pmix_value_t *size = NULL;
    answer = pmix.Get(&everyone, PMIX_JOB_SIZE, NULL, 0, &size);
    if (answer != PMIX_SUCCESS)
        return FAIL(STRATA_ERR_HOST, "the PMIx launcher does not tell the job's size: %s",
                    pmix.Error_string(answer));
    *rank = (int)self.rank;
    *ranks = size->type == PMIX_UINT32 ? (int)size->data.uint32 : 0;
    free_value(size);
    return STRATA_OK;
}

static void disconnect(void) { pmix.Finalize(NULL, 0); }

const struct launcher pmix_launcher = {"PMIx", connect_to_pmix, put, begin_fence, poll_fence,
                                       get,    disconnect,      true};
