/* Starting and ending a world. Each step is local, and is followed by a round in which all ranks
 * learn whether it went well everywhere. */
#include "ml/world.h"

#include "base/log.h"
#include "base/random.h"
#include "base/sized.h"
#include "ml/request.h"
#include "ml/setup/assembly.h"
#include "ml/setup/founding.h"
#include "ml/setup/mail.h"
#include "ml/waiter.h"
#include "ml/watch.h"

#include <stdlib.h>
#include <unistd.h>

struct whereabouts {
    struct sbgp_locality locality;
    struct ofi_survey survey;
    uint64_t nonce;
    int64_t pid;
};

struct contact {
    struct sm_handle outboxes;
    struct ofi_address network;
    struct watch_address watch;
};

_Static_assert(sizeof(struct whereabouts) <= ASSEMBLY_RECORD_BYTES, "it must fit a round");
_Static_assert(sizeof(struct contact) <= ASSEMBLY_RECORD_BYTES, "it must fit a round");

struct startup {
    struct assembly assembly;
    strata_options options;
    struct world *world;
    uint64_t nonce;
    int mates;
    struct sm_handle outboxes;
    /* By rank. */
    struct ofi_survey *surveys;
    struct ofi_address *addresses;
    struct watch_address *watch_addresses;
    int *by_node;
};

/* ---- Settings ---- */

static strata_status allocate(struct startup *startup, const strata_host *host)
{
    size_t ranks = (size_t)host->ranks;
    struct world *world = startup->world = calloc(1, sizeof *world);
    if (!world)
        return FAIL_NO_MEMORY("start-up");
    world->host = *host;
    world->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    world->work = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    world->peers = calloc(ranks, sizeof *world->peers);
    world->marks = calloc(ranks, sizeof *world->marks);
    startup->surveys = calloc(ranks, sizeof *startup->surveys);
    startup->addresses = calloc(ranks, sizeof *startup->addresses);
    startup->watch_addresses = calloc(ranks, sizeof *startup->watch_addresses);
    startup->by_node = calloc(ranks, sizeof *startup->by_node);
    bool complete = world->peers && world->marks && startup->surveys && startup->addresses &&
                    startup->watch_addresses && startup->by_node;
    return complete ? STRATA_OK : FAIL_NO_MEMORY("start-up");
}

static strata_status read_settings(struct startup *startup, const strata_options *options)
{
    struct world *world = startup->world;
    TRY(SIZED_COPY(strata_options, &startup->options, options));
    TRY(settings_load(&world->settings, startup->options.settings));
    log_set_level(world->settings.log_level);
    if (world->host.rank == 0)
        settings_warn_unknown();
    world->locking = startup->options.threads || world->settings.progress_thread;
    TRY(rules_load(world->settings.tuning, &world->rules));
    return sbgp_job_open(&world->job, world->host.ranks, &world->settings,
                         startup->options.placement);
}

/* All that ranks must agree on, a line each. */
static strata_status describe_settings(const struct world *world, char **text)
{
    char *settings = settings_shared_text(&world->settings, &world->settings.team);
    char *rules = rules_shared_text(&world->rules);
    if (!settings || !rules || asprintf(text, "%s%s", settings, rules) < 0)
        *text = NULL;
    free(settings);
    free(rules);
    return *text ? STRATA_OK : FAIL_NO_MEMORY("the settings");
}

static strata_status agree_on_settings(struct startup *startup, const strata_options *options)
{
    char *text = NULL;
    strata_status own = allocate(startup, startup->assembly.host);
    if (own == STRATA_OK)
        own = read_settings(startup, options);
    if (own == STRATA_OK)
        own = describe_settings(startup->world, &text);
    strata_status status = assembly_compare(&startup->assembly, own, text ? text : "");
    free(text);
    return status == STRATA_OK ? own : status;
}

/* ---- Places ---- */

static strata_status locate_ranks(struct startup *startup)
{
    struct world *world = startup->world;
    struct whereabouts mine = {.nonce = random_word(), .pid = getpid()};
    ofi_survey(&world->settings, &mine.survey);
    strata_status status =
        sbgp_locate(&world->job, world->host.rank, startup->options.topology, &mine.locality);
    TRY(assembly_share(&startup->assembly, status, &mine, sizeof mine));
    for (int rank = 0; rank < world->host.ranks; rank++) {
        const struct whereabouts *theirs = assembly_record(&startup->assembly, rank);
        world->job.localities[rank] = theirs->locality;
        world->peers[rank].pid = (int)theirs->pid;
        startup->surveys[rank] = theirs->survey;
        startup->nonce = hash_word(startup->nonce, theirs->nonce);
    }
    return assembly_share(&startup->assembly, sbgp_job_settle(&world->job), NULL, 0);
}

static int compare_by_node(const void *left, const void *right, void *localities)
{
    int a = *(const int *)left;
    int b = *(const int *)right;
    uint64_t node_a = ((const struct sbgp_locality *)localities)[a].node;
    uint64_t node_b = ((const struct sbgp_locality *)localities)[b].node;
    return node_a != node_b ? (node_a > node_b) - (node_a < node_b) : (a > b) - (a < b);
}

static void group_by_node(struct startup *startup)
{
    struct world *world = startup->world;
    struct sbgp_locality *localities = world->job.localities;
    int *order = startup->by_node;
    int ranks = world->host.ranks;
    for (int rank = 0; rank < ranks; rank++)
        order[rank] = rank;
    qsort_r(order, (size_t)ranks, sizeof *order, compare_by_node, localities);
    for (int i = 0, first = 0; i < ranks; i++) {
        if (localities[order[i]].node != localities[order[first]].node)
            first = i;
        world->peers[order[i]].node = order[first];
        world->peers[order[i]].mate = i - first;
    }
    for (int rank = 0; rank < ranks; rank++)
        startup->mates += world_is_local(world, rank);
}

/* ---- Connections ---- */

static size_t outbox_segment_bytes(const struct startup *startup)
{
    return (size_t)startup->mates * mail_outbox_bytes();
}

static strata_status open_network(struct startup *startup, struct ofi_address *address)
{
    struct world *world = startup->world;
    struct ofi_options options = {.settings = &world->settings,
                                  .rank = world->host.rank,
                                  .ranks = world->host.ranks,
                                  .surveys = startup->surveys,
                                  .one_host = true,
                                  .threads = world->locking};
    for (int rank = 0; rank < world->host.ranks; rank++)
        options.one_host &= world->job.localities[rank].host == world->job.localities[0].host;
    return ofi_open(&options, &world->endpoint, address);
}

static strata_status open_doors(struct startup *startup, struct contact *mine)
{
    struct world *world = startup->world;
    if (startup->mates > 1 && world->peers[world->host.rank].mate == 0)
        TRY(sm_segment_create(&world->outboxes, outbox_segment_bytes(startup), &startup->outboxes));
    mine->outboxes = startup->outboxes;
    if (startup->mates < world->host.ranks)
        TRY(open_network(startup, &mine->network));
    return watch_open(world, &mine->watch);
}

static strata_status meet_peers(struct startup *startup)
{
    struct world *world = startup->world;
    const struct world_peer *self = &world->peers[world->host.rank];
    for (int rank = 0; rank < world->host.ranks; rank++) {
        const struct contact *theirs = assembly_record(&startup->assembly, rank);
        startup->addresses[rank] = theirs->network;
        startup->watch_addresses[rank] = theirs->watch;
    }
    const struct contact *first = assembly_record(&startup->assembly, self->node);
    if (self->mate > 0)
        TRY(sm_segment_attach(&world->outboxes, outbox_segment_bytes(startup), first->outboxes));
    if (startup->mates > 1)
        TRY(sm_reserve(world->outboxes.base + (size_t)self->mate * mail_outbox_bytes(),
                       mail_outbox_bytes()));
    if (world->endpoint)
        TRY(ofi_meet(world->endpoint, startup->addresses));
    watch_meet(world, startup->watch_addresses);
    watch_probe(world);
    return world->settings.progress_thread ? progress_thread_start(world) : STRATA_OK;
}

/* Its first round also pools `status`. */
static strata_status check_lifeline(struct startup *startup, strata_status status)
{
    enum { PROBES = 7, FIRST_PAUSE_NANOSECONDS = 5000000 };
    struct world *world = startup->world;
    for (int probe = 0; probe < PROBES; probe++) {
        if (probe > 0) {
            watch_probe(world);
            nanosleep(&(struct timespec){.tv_nsec = FIRST_PAUSE_NANOSECONDS << probe}, NULL);
        }
        bool reached = watch_is_reached(world);
        TRY(assembly_share(&startup->assembly, status, &reached, sizeof reached));
        for (int rank = 0; rank < world->host.ranks; rank++)
            reached &= *(const bool *)assembly_record(&startup->assembly, rank);
        if (reached)
            return STRATA_OK;
    }
    watch_ignore_refusals(world);
    return STRATA_OK;
}

static strata_status start(struct startup *startup, const strata_options *options)
{
    struct assembly *assembly = &startup->assembly;
    TRY(assembly_greet(assembly));
    TRY(agree_on_settings(startup, options));
    struct world *world = startup->world;
    do
        TRY(locate_ranks(startup));
    while (world->job.locate_again);
    group_by_node(startup);
    world->spin_polls = spin_polls_for(world);

    struct contact mine = {0};
    strata_status status = open_doors(startup, &mine);
    TRY(assembly_share(assembly, status, &mine, sizeof mine));
    TRY(assembly_share(assembly, meet_peers(startup), NULL, 0));
    struct charter charter = {
        .world = world, .count = world->host.ranks, .subject = startup->nonce};
    return check_lifeline(startup, team_found(&charter, &world->team));
}

strata_status strata_init_hosted(const strata_host *host, const strata_options *options,
                                 strata_team **world)
{
    strata_host known;
    if (world)
        *world = NULL;
    if (!host || !world)
        return FAIL(STRATA_ERR_ARGUMENT, "%s: host or world is NULL", __func__);
    TRY(SIZED_COPY(strata_host, &known, host));
    if (!known.allgather || known.rank < 0 || known.rank >= known.ranks)
        return FAIL(STRATA_ERR_ARGUMENT, "%s: the host needs an allgather, and has rank %d of %d",
                    __func__, known.rank, known.ranks);

    struct startup startup = {.outboxes = SM_NO_HANDLE};
    TRY(assembly_open(&startup.assembly, &known));
    strata_status status = start(&startup, options);
    assembly_close(&startup.assembly);
    sm_handle_close(&startup.outboxes);
    free(startup.surveys);
    free(startup.addresses);
    free(startup.watch_addresses);
    free(startup.by_node);
    if (status == STRATA_OK)
        *world = startup.world->team;
    else
        world_destroy(startup.world);
    return status;
}

/* ---- Ending ---- */

void world_destroy(struct world *world)
{
    if (!world)
        return;
    progress_thread_stop(world);
    while (!LIST_EMPTY(&world->teams))
        team_destroy(LIST_FIRST(&world->teams));
    watch_close(world);
    ofi_close(world->endpoint);
    sm_segment_close(&world->outboxes);
    sbgp_job_close(&world->job);
    rules_free(&world->rules);
    pthread_cond_destroy(&world->work);
    pthread_mutex_destroy(&world->lock);
    free(world->peers);
    free(world->marks);
    free(world);
}

strata_status strata_finalize(strata_team *world_team)
{
    if (!world_team)
        return STRATA_OK;
    if (world_team != world_team->world->team)
        return FAIL(STRATA_ERR_ARGUMENT, "strata_finalize takes the team that strata_init gave");
    struct world *world = world_team->world;
    strata_host host = world->host;
    for (strata_team *team = LIST_FIRST(&world->teams); team; team = LIST_NEXT(team, in_world))
        requests_drain(team);
    /* So that a rank that still waits in one of them learns why. */
    while (LIST_FIRST(&world->teams) != world_team)
        team_destroy(LIST_FIRST(&world->teams));
    /* Nobody closes a connection that another rank still needs. */
    strata_status status = strata_barrier(world_team);
    world_destroy(world);
    if (host.release)
        host.release(status == STRATA_OK, host.context);
    return status;
}
