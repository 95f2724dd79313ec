/* A host made of PMIx calls. PMIx counts its users, so an MPI library can share it. */
#include "base/status.h"
#include "boot/boot.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <strings.h> /* PMIx's headers use it without including it */

#include <pmix.h>

static pmix_proc_t self;
static uint32_t job_size;

/* The launcher keeps keys for the whole job, so no exchange reuses one, even in a later world. */
static atomic_uint exchanges;

static pmix_proc_t process(pmix_rank_t rank)
{
    pmix_proc_t named = self;
    named.rank = rank;
    return named;
}

static pmix_info_t flag(const char *key)
{
    pmix_info_t info = {.value = {.type = PMIX_BOOL, .data.flag = true}};
    (void)snprintf(info.key, sizeof info.key, "%s", key);
    return info;
}

static bool publish(const char *key, const void *data, size_t bytes)
{
    pmix_value_t value = {.type = PMIX_BYTE_OBJECT, .data.bo = {(char *)data, bytes}};
    return PMIx_Put(PMIX_GLOBAL, key, &value) == PMIX_SUCCESS && PMIx_Commit() == PMIX_SUCCESS;
}

static bool fetch(pmix_rank_t rank, const char *key, void *data, size_t bytes)
{
    /* The fence brought everything here: a missing value is a failure, not one to wait for. */
    pmix_info_t immediate = flag(PMIX_IMMEDIATE);
    pmix_proc_t owner = process(rank);
    pmix_value_t *value = NULL;
    if (PMIx_Get(&owner, key, &immediate, 1, &value) != PMIX_SUCCESS)
        return false;
    bool fits = value->type == PMIX_BYTE_OBJECT && value->data.bo.size == bytes;
    if (fits)
        memcpy(data, value->data.bo.bytes, bytes);
    PMIX_VALUE_RELEASE(value);
    return fits;
}

static int allgather(const void *mine, void *all, size_t bytes, void *context)
{
    (void)context;
    if (bytes == 0)
        return 0;
    pmix_key_t key;
    (void)snprintf(key, sizeof key, "strata.%u", atomic_fetch_add(&exchanges, 1));

    /* A rank that cannot publish still fences, so that the others fail too instead of waiting. */
    bool good = publish(key, mine, bytes);
    pmix_proc_t everyone = process(PMIX_RANK_WILDCARD);
    pmix_info_t collect = flag(PMIX_COLLECT_DATA);
    good &= PMIx_Fence(&everyone, 1, &collect, 1) == PMIX_SUCCESS;
    for (pmix_rank_t rank = 0; good && rank < job_size; rank++)
        good = fetch(rank, key, (char *)all + rank * bytes, bytes);
    return good ? 0 : -1;
}

static void release(bool together, void *context)
{
    (void)context;
    /* A launcher's daemon may stop answering slower ranks once its own have left. */
    pmix_proc_t everyone = process(PMIX_RANK_WILDCARD);
    if (together)
        PMIx_Fence(&everyone, 1, NULL, 0);
    PMIx_Finalize(NULL, 0);
}

static strata_status learn_job_size(void)
{
    pmix_proc_t job = process(PMIX_RANK_WILDCARD);
    pmix_value_t *value = NULL;
    pmix_status_t status = PMIx_Get(&job, PMIX_JOB_SIZE, NULL, 0, &value);
    if (status != PMIX_SUCCESS)
        return FAIL(STRATA_ERR_HOST, "the PMIx launcher does not tell the job's size: %s",
                    PMIx_Error_string(status));
    job_size = value->type == PMIX_UINT32 ? value->data.uint32 : 0;
    PMIX_VALUE_RELEASE(value);
    if (self.rank >= job_size || job_size > INT_MAX)
        return FAIL(STRATA_ERR_HOST, "the PMIx launcher calls this rank %u of %u", self.rank,
                    job_size);
    return STRATA_OK;
}

strata_status boot_pmix_host(strata_host *host)
{
    pmix_status_t connected = PMIx_Init(&self, NULL, 0);
    strata_status status =
        connected == PMIX_SUCCESS
            ? learn_job_size()
            : FAIL(STRATA_ERR_HOST, "PMIX_NAMESPACE is set, but no PMIx launcher answers: %s",
                   PMIx_Error_string(connected));
    if (status != STRATA_OK) {
        /* "Unreachable" leaves the library initialised, as a singleton. */
        if (PMIx_Initialized())
            PMIx_Finalize(NULL, 0);
        return status;
    }
    host->rank = (int)self.rank;
    host->ranks = (int)job_size;
    host->allgather = allgather;
    host->release = release;
    return STRATA_OK;
}
