#include "shared/world.h"

#include "shared/pmpi.h"
#include "shared/types.h"

#include <link.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static struct {
    strata_team *world;
    enum embed_reason absent; /* why there is no world */
    bool reproducible;
    long team_after;
    _Atomic uint32_t teams_led;
    atomic_bool warned;
} job = {.absent = EMBED_NOT_STARTED};

void embed_say(const char *format, ...)
{
    char line[4096];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    (void)fprintf(stderr, "strata: %s\n", line);
}

int embed_error(strata_status status)
{
    embed_say("%s", strata_last_error());
    switch (status) {
    case STRATA_ERR_ARGUMENT: return MPI_ERR_ARG;
    case STRATA_ERR_RESOURCE: return MPI_ERR_NO_MEM;
    default: return MPI_ERR_OTHER;
    }
}

bool embed_is_true(const char *text)
{
    char word[8];
    return text && sscanf(text, " %7s", word) == 1 &&
           (!strcmp(word, "1") || !strcasecmp(word, "true") || !strcasecmp(word, "yes") ||
            !strcasecmp(word, "on"));
}

static int find_gpu_runtime(struct dl_phdr_info *library, size_t size, void *found)
{
    static const char *const runtimes[] = {"libcuda.so", "libcudart", "libamdhip64",
                                           "libhsa-runtime64", "libze_loader"};
    const char *slash = strrchr(library->dlpi_name, '/');
    const char *name = slash ? slash + 1 : library->dlpi_name;
    (void)size;
    for (size_t i = 0; i < sizeof runtimes / sizeof *runtimes; i++)
        if (strncmp(name, runtimes[i], strlen(runtimes[i])) == 0) {
            *(const char **)found = name;
            return 1;
        }
    return 0;
}

/* The file name of a GPU runtime that this process has loaded, or NULL. */
static const char *gpu_runtime(void)
{
    const char *found = NULL;
    dl_iterate_phdr(find_gpu_runtime, (void *)&found);
    return found;
}

static void read_settings(void)
{
    char value[32];
    if (strata_team_setting(job.world, "REPRODUCIBLE", value, sizeof value) == STRATA_OK)
        job.reproducible = embed_is_true(value);
    if (strata_team_setting(job.world, "TEAM_AFTER", value, sizeof value) == STRATA_OK)
        job.team_after = job.reproducible ? 0 : strtol(value, NULL, 10);
}

strata_team *embed_start(const strata_host *host, bool threads, embed_max_fn *max)
{
    pmpi_load();
    embed_types_load();
    embed_stats_start(host->rank);

    /* The lowest rank with a GPU runtime has the highest bid, and speaks. */
    const char *runtime = gpu_runtime();
    uint64_t bid = runtime ? (uint64_t)(host->ranks - host->rank) : 0, highest = bid;
    if (max(&highest, 1, host->context))
        return NULL;
    if (highest) {
        job.absent = EMBED_GPU;
        if (highest == bid)
            embed_say("leaving all collectives to the host: rank %d has loaded the GPU runtime %s, "
                      "and device buffers are not supported",
                      host->rank, runtime);
        return NULL;
    }

    strata_options options = STRATA_OPTIONS_INIT;
    strata_team *world = NULL;
    options.threads = threads;
    if (strata_init_hosted(host, &options, &world) != STRATA_OK) {
        if (host->rank == 0)
            embed_say("leaving all collectives to the host: %s", strata_last_error());
        return NULL;
    }
    job.world = world;
    read_settings();
    return world;
}

void embed_stop(void)
{
    strata_team *world = job.world;
    embed_stats_print();
    job.world = NULL;
    if (world && strata_finalize(world) != STRATA_OK)
        embed_say("%s", strata_last_error());
}

strata_team *embed_world(void) { return job.world; }

bool embed_reproducible(void) { return job.reproducible; }

/* Every member of a communicator that spans jobs sees a stranger in it, so none has to ask. That
 * matters because the other job may not have Strata. */
static bool has_strangers(MPI_Group members, MPI_Group everyone)
{
    MPI_Group strangers;
    int count = 0;
    pmpi.Group_difference(members, everyone, &strangers);
    pmpi.Group_size(strangers, &count);
    if (count)
        pmpi.Group_free(&strangers);
    return count;
}

/* Sets *world_ranks to an array to free, or to NULL when out of memory. False for strangers. */
static bool list_members(MPI_Comm handle, int count, int **world_ranks)
{
    MPI_Group members, everyone;
    bool ours = true;
    int *ranks = calloc(2 * (size_t)count, sizeof *ranks);
    pmpi.Comm_group(handle, &members);
    pmpi.Comm_group(pmpi.world, &everyone);
    if (ranks) {
        for (int i = 0; i < count; i++)
            ranks[count + i] = i;
        pmpi.Group_translate_ranks(members, count, ranks + count, everyone, ranks);
        for (int i = 0; i < count; i++)
            ours = ours && ranks[i] != MPI_UNDEFINED;
    } else {
        ours = !has_strangers(members, everyone);
    }
    pmpi.Group_free(&members);
    pmpi.Group_free(&everyone);
    *world_ranks = ranks;
    return ours;
}

static enum embed_reason agree_and_create(struct embed_comm *comm, const int *ranks, int count,
                                          embed_max_fn *max, void *context)
{
    enum { TAG, NO_MEMORY, GPU, VOTES };
    uint64_t votes[VOTES] = {[NO_MEMORY] = !ranks, [GPU] = gpu_runtime() != NULL};
    int me = strata_team_rank(job.world);
    bool leads = ranks && ranks[0] == me;
    if (leads)
        votes[TAG] = (uint64_t)me << 32 | ++job.teams_led;
    if (max(votes, VOTES, context) || votes[NO_MEMORY])
        return EMBED_NO_TEAM;
    if (votes[GPU])
        return EMBED_GPU;
    if (strata_team_create(job.world, ranks, count, votes[TAG], NULL, &comm->team) == STRATA_OK)
        return EMBED_SERVED;
    if (leads && !atomic_exchange(&job.warned, true))
        embed_say("leaving a communicator of %d ranks to the host: %s", count, strata_last_error());
    return EMBED_NO_TEAM;
}

static enum embed_reason make_team(struct embed_comm *comm, embed_max_fn *max, void *context)
{
    int inter = 0, count = 0, *ranks = NULL;
    pmpi.Comm_test_inter(comm->handle, &inter);
    if (inter)
        return EMBED_INTERCOMMUNICATOR;
    pmpi.Comm_size(comm->handle, &count);
    enum embed_reason reason = EMBED_OUTSIDE_WORLD;
    if (list_members(comm->handle, count, &ranks))
        reason = agree_and_create(comm, ranks, count, max, context);
    free(ranks);
    return reason;
}

enum embed_reason embed_comm_team(struct embed_comm *comm, enum embed_need need, embed_max_fn *max,
                                  void *context)
{
    if (!job.world)
        return job.absent;
    if (comm->handle == pmpi.world)
        comm->team = job.world;
    if (comm->team || comm->refused)
        return comm->refused;
    bool busy = comm->calls >= job.team_after;
    comm->calls += !busy;
    if (need == TEAM_IF_MADE || (need == TEAM_IF_BUSY && !busy))
        return EMBED_NEW_COMMUNICATOR;
    return comm->refused = make_team(comm, max, context);
}

void embed_comm_release(struct embed_comm *comm)
{
    if (job.world && comm->team != job.world)
        strata_team_free(comm->team);
    comm->team = NULL;
}
