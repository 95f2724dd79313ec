#include "shared/world.h"

#include "shared/gpu.h"
#include "shared/report.h"
#include "shared/types.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct embed_job embed_job = {.absent = EMBED_NOT_STARTED};

bool embed_switched_on(const char *variable)
{
    const char *text = getenv(variable);
    char word[8];
    return text && sscanf(text, " %7s", word) == 1 &&
           (!strcmp(word, "1") || !strcasecmp(word, "true") || !strcasecmp(word, "yes") ||
            !strcasecmp(word, "on"));
}

static bool any_rank_has_gpu(const strata_host *host, embed_max_fn *max)
{
    /* The lowest rank with a GPU runtime has the highest bid, and speaks. */
    const char *runtime = embed_gpu_runtime();
    uint64_t bid = runtime ? (uint64_t)(host->ranks - host->rank) : 0, highest = bid;
    /* If the host fails here, it fails again in strata_init_hosted, which says so. */
    max(&highest, 1, host->context);
    if (highest && highest == bid)
        embed_say("leaving all collectives to the host: rank %d has loaded the GPU runtime %s, "
                  "and device buffers are not supported; if the program passes none, set "
                  "STRATA_IGNORE_GPU=1",
                  host->rank, runtime);
    return highest;
}

static void read_settings(void)
{
    char value[32];
    if (strata_team_setting(embed_job.world, "REPRODUCIBLE", value, sizeof value) == STRATA_OK)
        embed_job.reproducible = strcmp(value, "on") == 0;
    if (strata_team_setting(embed_job.world, "TEAM_AFTER", value, sizeof value) == STRATA_OK)
        embed_job.team_after = embed_job.reproducible ? 0 : strtol(value, NULL, 10);
}

void embed_start(const strata_host *host, bool threads, embed_max_fn *max)
{
    strata_options options = STRATA_OPTIONS_INIT;
    options.threads = threads;
    embed_types_load();
    embed_stats_on = host->rank == 0 && embed_switched_on("STRATA_STATS");
    if (any_rank_has_gpu(host, max))
        embed_job.absent = EMBED_GPU;
    else if (strata_init_hosted(host, &options, &embed_job.world) == STRATA_OK)
        read_settings();
    else if (host->rank == 0)
        embed_say("leaving all collectives to the host: %s", strata_last_error());
}

/* A rank that needs nothing from the others learns only now that its last call was mismatched.
 * Other failures cast no doubt on the program's results, so they are only printed. */
int embed_stop(void)
{
    strata_team *world = embed_job.world;
    embed_stats_print();
    embed_job.world = NULL;
    strata_status status = world ? strata_finalize(world) : STRATA_OK;
    int error = status == STRATA_OK ? MPI_SUCCESS : embed_error(status);
    return status == STRATA_ERR_MISMATCH ? error : MPI_SUCCESS;
}
