#include "shared/world.h"

#include "shared/gpu.h"
#include "shared/pmpi.h"
#include "shared/report.h"
#include "shared/stats.h"
#include "shared/summary.h"
#include "shared/types.h"
#include "shared/verify.h"

#include <stdlib.h>
#include <string.h>

enum { SETTING_BYTES = 4096, ALL_COLLECTIVES = (1 << EMBED_COLLECTIVES_END) - 1 };

static struct embed_host host;
static enum embed_format format;

/* A setting that is malformed reads as empty here, and strata_init_hosted reports it. */
static const char *setting(const char *name, char value[SETTING_BYTES])
{
    return strata_setting(name, value, SETTING_BYTES) == STRATA_OK ? value : "";
}

static bool setting_is(const char *name, const char *word)
{
    char value[SETTING_BYTES];
    return strcmp(setting(name, value), word) == 0;
}

/* The setting reads back as "none", "all", or "all but NAME,NAME". */
static uint32_t selected_collectives(void)
{
    char value[SETTING_BYTES], *rest = value;
    uint32_t selected = ALL_COLLECTIVES;
    if (!*setting("SERVE", value))
        return selected;
    for (const char *word; (word = strsep(&rest, " ,"));)
        for (strata_collective c = 0; c < (strata_collective)EMBED_COLLECTIVES_END; c++)
            if (!strcmp(word, strata_collective_name(c)) || !strcmp(word, "none"))
                selected &= ~(1U << c);
    return selected;
}

/* The ranks take the largest of each, before Strata opens anything. */
enum fact { GPU_BID, MOST_SERVED, LEAST_SERVED, FORMAT, VERIFY, PROGRESS_THREAD, FACTS };

/* Returns the reason for not starting, or 0. */
static enum embed_reason agree(void)
{
    int rank = host.strata.rank;
    const char *runtime = embed_gpu_start(setting_is("IGNORE_GPU", "on"));
    double bid = runtime ? host.strata.ranks - rank : 0; /* the lowest such rank speaks */
    embed_job.served = selected_collectives();
    double facts[FACTS] = {
        [GPU_BID] = bid,
        [MOST_SERVED] = embed_job.served,
        [LEAST_SERVED] = -(double)embed_job.served,
        [FORMAT] = setting_is("STATS", "json") ? EMBED_JSON : setting_is("STATS", "table"),
        [VERIFY] = setting_is("VERIFY", "on"),
        [PROGRESS_THREAD] = host.needs_thread || setting_is("PROGRESS_THREAD", "on"),
    };
    /* If the host fails here, it fails again in strata_init_hosted, which says so. */
    host.allreduce(facts, FACTS, MPI_MAX, host.strata.context);
    format = (enum embed_format)facts[FORMAT];
    embed_job.verify = facts[VERIFY] > 0;
    embed_job.progress_thread = facts[PROGRESS_THREAD] > 0;
    if (facts[MOST_SERVED] != -facts[LEAST_SERVED]) {
        if (rank == 0)
            embed_say("leaving all collectives to the host: STRATA_SERVE differs between ranks");
        return EMBED_NOT_STARTED;
    }
    if (!embed_job.served)
        return EMBED_NOT_SELECTED;
    if (runtime && facts[GPU_BID] == bid)
        embed_say("leaving all collectives to the host: rank %d has loaded the GPU runtime %s, "
                  "and device buffers are not supported; if the program passes none, set "
                  "STRATA_IGNORE_GPU=1",
                  rank, runtime);
    return facts[GPU_BID] > 0 ? EMBED_GPU : 0;
}

/* The host's progress engine is what polls the requests, and need not be re-entrant. */
static void host_progress(void *context)
{
    if (!embed_thread.polling)
        host.strata.progress(context);
}

static strata_status open_world(void)
{
    static const char *const yielding[] = {"WAIT=yield", NULL};
    strata_host wrapped = host.strata;
    strata_options options = STRATA_OPTIONS_INIT;
    wrapped.progress = wrapped.progress ? host_progress : NULL;
    options.threads = host.threads || host.own_thread;
    if (pmpi_host_yields() && setting_is("WAIT", "auto"))
        options.settings = yielding;
    return strata_init_hosted(&wrapped, &options, &embed_job.world);
}

static void begin_serving(void)
{
    char value[SETTING_BYTES];
    const char *degraded = strata_team_degraded(embed_job.world);
    if (degraded && host.strata.rank == 0)
        embed_say("leaving collectives to the host: %s", degraded);
    embed_job.strict = setting_is("STRICT", "on");
    embed_job.reproducible = setting_is("REPRODUCIBLE", "on");
    if (!embed_job.reproducible)
        embed_job.team_after = strtol(setting("TEAM_AFTER", value), NULL, 10);
    if (!embed_stats_on && !embed_job.verify)
        embed_job.direct = embed_job.served;
}

void embed_start(const struct embed_host *given)
{
    host = *given;
    embed_job.threads = host.threads;
    embed_types_load();
    enum embed_reason refusal = agree();
    embed_stats_on = format || (host.strata.rank == 0 && setting_is("STATS", "on"));
    if (refusal)
        embed_job.absent = refusal;
    else if (open_world() == STRATA_OK)
        begin_serving();
    else if (host.strata.rank == 0)
        embed_say("leaving all collectives to the host: %s", strata_last_error());
}

/* A rank that needs nothing from the others learns only now that its last call was mismatched.
 * Other failures cast no doubt on the program's results, so they are only printed. */
int embed_stop(void)
{
    char path[SETTING_BYTES];
    strata_team *world = embed_job.world;
    double *waits = format ? embed_summary_waits(world, host.strata.ranks) : NULL;
    if (embed_stats_on && !format)
        embed_stats_print();
    embed_stats_on = false;
    embed_job.direct = 0;
    embed_job.world = NULL;
    strata_status status = world ? strata_finalize(world) : STRATA_OK;
    int error = status == STRATA_OK ? MPI_SUCCESS : embed_error(status);
    if (format)
        embed_summary_write(&host, waits, format, setting("STATS_FILE", path));
    if (embed_job.verify)
        embed_verify_summary(&host);
    free(waits);
    return status == STRATA_ERR_MISMATCH ? error : MPI_SUCCESS;
}
