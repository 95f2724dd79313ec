/* A process cannot join its job a second time. So that a later strata_init or MPI_Init works, the
 * connection outlives the last world, and ends when the process exits. */
#include "boot/launcher.h"

#include "base/log.h"
#include "base/status.h"
#include "base/stopwatch.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const double longest_last_fence = 3; /* in seconds */

static struct {
    const struct launcher *launcher;
    struct fence_limits limits;
    int rank, ranks;
    pid_t connected; /* the process that connected, which a child of fork is not */
    atomic_int worlds;
    /* The launcher keeps keys for the whole job, so no round reuses one, even in a later world. */
    unsigned rounds;
    bool fencing; /* the last world's last fence has not ended */
    char key[32];
    /* Why the launcher failed this process, perhaps alone. It is then out of step for good. */
    char breakdown[STATUS_MESSAGE_BYTES];
} job;

static bool succeeded(strata_status status)
{
    if (status != STRATA_OK && !*job.breakdown)
        snprintf(job.breakdown, sizeof job.breakdown, "%s", strata_last_error());
    return status == STRATA_OK;
}

/* The launcher does not tell who is missing. Two ranks warn, since one may be. */
static strata_status await_fence(void)
{
    struct stopwatch stopwatch = {0};
    double warn_at = job.limits.warn_after;
    for (bool ended = false; !ended;) {
        double waited = stopwatch_read(&stopwatch);
        if (job.limits.timeout > 0 && waited >= job.limits.timeout)
            return FAIL(STRATA_ERR_HOST,
                        "timed out after %.1f s, as some rank has not called strata_init", waited);
        if (warn_at > 0 && waited >= warn_at && job.rank < 2) {
            log_message(STRATA_LOG_WARNING,
                        "rank %d has waited %.1f s for all ranks to call strata_init", job.rank,
                        waited);
            warn_at = 2 * waited;
        }
        TRY(job.launcher->poll_fence(&ended));
    }
    return STRATA_OK;
}

static strata_status fence(void)
{
    if (job.fencing)
        TRY(await_fence());
    job.fencing = false;
    TRY(job.launcher->begin_fence());
    return await_fence();
}

static int publish(const void *mine, size_t bytes, void *context)
{
    (void)context;
    snprintf(job.key, sizeof job.key, "strata.%u", job.rounds++);
    /* A rank that cannot put still fences, so that the others fail too instead of waiting. */
    bool good = succeeded(job.launcher->put(job.key, mine, bytes));
    good &= succeeded(fence());
    return good ? 0 : -1;
}

static int fetch(int rank, void *theirs, size_t bytes, void *context)
{
    (void)context;
    return succeeded(job.launcher->get(rank, job.key, theirs, bytes)) ? 0 : -1;
}

/* A launcher's daemon may stop answering slower ranks once its own have left. But a rank that has
 * given up never comes, so this wait has a limit, and the next fence first finishes this one. */
static void fence_before_leaving(bool together)
{
    struct stopwatch stopwatch = {0};
    if (job.fencing || *job.breakdown || job.launcher->begin_fence() != STRATA_OK)
        return;
    job.fencing = true;
    for (bool ended = false;
         together && job.fencing && stopwatch_read(&stopwatch) < longest_last_fence;)
        job.fencing = job.launcher->poll_fence(&ended) == STRATA_OK && !ended;
}

static void release(bool together, void *context)
{
    char error[STATUS_MESSAGE_BYTES];
    (void)context;
    snprintf(error, sizeof error, "%s", strata_last_error());
    if (job.launcher->fences_last)
        fence_before_leaving(together);
    /* Start-up knows only that a callback failed. */
    status_explain("%s%s%s", error, *job.breakdown ? ": " : "", job.breakdown);
    job.worlds--;
}

/* A process that others may be waiting for does not sign off, so that the launcher ends the job. */
static void disconnect(void)
{
    if (job.connected == getpid() && job.worlds == 0 && !*job.breakdown)
        job.launcher->leave();
}

static strata_status connect_to(const struct launcher *launcher)
{
    job.launcher = launcher;
    TRY(launcher->join(&job.rank, &job.ranks));
    if (job.rank < 0 || job.rank >= job.ranks)
        return FAIL(STRATA_ERR_HOST, "the %s launcher calls this rank %d of %d", launcher->name,
                    job.rank, job.ranks);
    if (atexit(disconnect) != 0)
        return FAIL_NO_MEMORY("an exit handler");
    job.connected = getpid();
    return STRATA_OK;
}

strata_status launcher_host(const struct launcher *launcher, struct fence_limits limits,
                            strata_host *host)
{
    /* After a PMIx_Init that finds no launcher, PMIx 6 lets a second succeed, as a job of one. */
    if (*job.breakdown)
        return FAIL(STRATA_ERR_HOST, "this process has lost its %s job: %s", job.launcher->name,
                    job.breakdown);
    if (job.connected && job.connected != getpid())
        return FAIL(STRATA_ERR_HOST, "a child of fork cannot join its parent's job");
    strata_status status = job.connected ? STRATA_OK : connect_to(launcher);
    if (!succeeded(status))
        return status;
    job.limits = limits;
    job.worlds++;
    host->rank = job.rank;
    host->ranks = job.ranks;
    host->publish = publish;
    host->fetch = fetch;
    host->release = release;
    return STRATA_OK;
}
