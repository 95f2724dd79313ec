/* Starting a world takes four rounds: versions; settings and localities; addresses; the outcome.
 * Between them each rank works alone, or with the other ranks of its machine. */
#include "base/log.h"
#include "base/sized.h"
#include "ml/call/request.h"
#include "ml/call/waiter.h"
#include "ml/setup/bootstrap.h"
#include "ml/setup/directory.h"
#include "ml/setup/reach.h"
#include "ml/setup/shutdown.h"
#include "ml/setup/teams.h"
#include "ml/watchdog/watchdog.h"

#include <stdlib.h>

_Static_assert(sizeof(struct locality_record) <= BOOTSTRAP_RECORD_BYTES &&
                   sizeof(struct address_record) <= BOOTSTRAP_RECORD_BYTES,
               "each must fit a round");

enum { UDP_IS_BLOCKED = 1, LOCATE_AGAIN = 2 };

struct startup {
    struct bootstrap bootstrap;
    strata_options options;
    struct world *world;
    struct directory directory;
    struct address_record addresses;
    bool any_lazy;
    char *shared_text;
    char near_cards[SBGP_CARD_NAMES_BYTES];
};

#define STEP(step) BOOTSTRAP_STEP(&startup->bootstrap, step)

/* ---- Settings ---- */

static strata_status allocate(struct startup *startup)
{
    const strata_host *host = startup->bootstrap.host;
    struct world *world = startup->world = calloc(1, sizeof *world);
    if (!world)
        return FAIL_NO_MEMORY("start-up");
    world->host = *host;
    world->nonce = startup->bootstrap.nonce;
    world->work = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    TAILQ_INIT(&world->busy);
    TAILQ_INIT(&world->groups);
    world->context.rank = host->rank;
    world->context.ranks = host->ranks;
    world->context.arena = SM_NO_ARENA;
    world->marks = calloc((size_t)host->ranks, sizeof *world->marks);
    return world->marks ? STRATA_OK : FAIL_NO_MEMORY("start-up");
}

/* All that ranks must agree on, a line each. */
static strata_status describe_settings(const struct context *context, char **text)
{
    char *settings = settings_shared_text(&context->settings, &context->settings.team);
    char *rules = rules_shared_text(&context->rules);
    if (!settings || !rules || asprintf(text, "%s%s", settings, rules) < 0)
        *text = NULL;
    free(settings);
    free(rules);
    return *text ? STRATA_OK : FAIL_NO_MEMORY("the settings");
}

static strata_status read_settings(struct startup *startup, const strata_options *options)
{
    struct world *world = startup->world;
    struct context *context = &world->context;
    TRY(SIZED_COPY(strata_options, &startup->options, options));
    TRY(settings_load(&context->settings, startup->options.settings));
    log_set_level(context->settings.log_level);
    if (context->rank == 0)
        settings_warn_unknown();
    context->lock = context->workspaces.lock = context->vcalls.lock =
        lock_new(startup->options.threads || context->settings.progress_thread);
    if (context->settings.stats &&
        !(world->waited_for = calloc((size_t)context->ranks, sizeof *world->waited_for)))
        return FAIL_NO_MEMORY("the statistics");
    TRY(rules_load(context->settings.tuning, &context->rules));
    TRY(sbgp_job_open(&context->job, context->ranks, &context->settings,
                      startup->options.placement));
    return describe_settings(context, &startup->shared_text);
}

/* ---- Localities ---- */

static void keep_locality(void *context, int rank, const void *record)
{
    const struct directory *directory = context;
    const struct locality_record *theirs = record;
    if (!directory->localities)
        return;
    directory->localities[rank] = theirs->locality;
    directory->interface_lists[rank] = theirs->interfaces;
    directory->peers[rank].seat = theirs->seat;
}

static strata_status locate(struct startup *startup, struct locality_record *mine)
{
    const struct context *context = &startup->world->context;
    ofi_list_interfaces(&context->settings, &mine->interfaces);
    return sbgp_locate(&context->job, context->rank, startup->options.topology, &mine->locality,
                       startup->near_cards);
}

static strata_status publish_locality(struct startup *startup, struct locality_record *mine)
{
    mine->seat = startup->bootstrap.machine.seat;
    startup->bootstrap.flags = mine->locality.flags & SBGP_PROVISIONAL ? LOCATE_AGAIN : 0;
    return bootstrap_publish(&startup->bootstrap, mine, sizeof *mine);
}

/* A rank that has failed leaves, so that the rest of its machine does not wait for it. */
static void leave_if_failed(struct bootstrap *bootstrap)
{
    if (bootstrap->status != STRATA_OK)
        machine_leave(&bootstrap->machine);
}

static void bind_tree(struct startup *startup, struct locality_record *mine)
{
    const struct settings *settings = &startup->world->context.settings;
    mine->tree_listener = ofi_listening_address(settings, &mine->interfaces);
    spanning_tree_bind(&startup->bootstrap.tree, &mine->tree_listener, settings->ports);
}

/* A host's allgather needs no short cut, and in a job on one machine each rank reads one record. */
static strata_status link_tree(struct bootstrap *bootstrap, const struct locality_record *mine)
{
    const strata_host *host = bootstrap->host;
    if (!host->fetch || bootstrap->status != STRATA_OK || bootstrap->machine.seats == host->ranks) {
        spanning_tree_close(&bootstrap->tree);
        return STRATA_OK;
    }
    struct locality_record parent;
    union ip_address routes[OFI_LISTED_LINKS];
    TRY(bootstrap_read(bootstrap, spanning_parent(host->rank), &parent, sizeof parent));
    int count = parent.tree_listener.port ? ofi_list_routes(&mine->interfaces, &parent.interfaces,
                                                            &parent.tree_listener, routes)
                                          : 0;
    spanning_tree_link(&bootstrap->tree, bootstrap->nonce, bootstrap->machine.seat == 0, routes,
                       count);
    return STRATA_OK;
}

static strata_status collect_localities(struct startup *startup)
{
    leave_if_failed(&startup->bootstrap);
    TRY(bootstrap_collect(&startup->bootstrap, keep_locality, &startup->directory));
    STEP(sbgp_job_settle(&startup->world->context.job));
    return STRATA_OK;
}

static strata_status share_localities(struct startup *startup, const strata_options *options)
{
    struct bootstrap *bootstrap = &startup->bootstrap;
    struct machine *machine = &bootstrap->machine;
    struct locality_record mine = {0};
    if (STEP(allocate(startup)) && STEP(read_settings(startup, options)) &&
        STEP(locate(startup, &mine)) && bootstrap->host->ranks > 1)
        STEP(machine_join(machine, hash_word(bootstrap->nonce, mine.locality.host)));
    if (bootstrap->status == STRATA_OK && bootstrap->host->fetch)
        bind_tree(startup, &mine);
    bootstrap->shared_text = startup->shared_text;
    TRY(publish_locality(startup, &mine));
    if (STEP(machine_meet(machine)))
        STEP(directory_open(&startup->directory, &startup->world->context, machine));
    leave_if_failed(bootstrap);
    TRY(link_tree(bootstrap, &mine));
    TRY(collect_localities(startup));
    /* Ranks that are spread over a machine that hwloc was told about must first know their
     * neighbours, which takes a fifth round. */
    if (bootstrap->flags & LOCATE_AGAIN) {
        STEP(locate(startup, &mine));
        TRY(publish_locality(startup, &mine));
        TRY(collect_localities(startup));
    }
    STEP(directory_complete(&startup->directory, &startup->world->context, machine));
    leave_if_failed(bootstrap);
    return STRATA_OK;
}

/* ---- Addresses ---- */

static strata_status open_network(struct startup *startup, struct ofi_address *address)
{
    struct context *context = &startup->world->context;
    const struct sbgp_locality *localities = context->job.localities;
    struct ofi_options options = {.settings = &context->settings,
                                  .rank = context->rank,
                                  .ranks = context->ranks,
                                  .interface_lists = startup->directory.interface_lists,
                                  .near_cards = startup->near_cards,
                                  .one_host = true,
                                  .threads = context->lock.needed,
                                  .lazy = context->peers[context->rank].local > 0};
    bool one_node = true;
    for (int rank = 0; rank < context->ranks; rank++) {
        options.one_host &= localities[rank].host == localities[0].host;
        options.any_lazy |= context->peers[rank].local > 0;
        one_node &= context->peers[rank].node == 0;
    }
    startup->any_lazy = options.any_lazy;
    return one_node ? STRATA_OK : ofi_open(&options, &context->endpoint, address);
}

static strata_status open_world(struct startup *startup, struct address_record *mine)
{
    struct world *world = startup->world;
    struct context *context = &world->context;
    context->spin_polls = spin_polls_for(context);
    cma_open(&context->cma, context->settings.single_copy);
    world->mailboxes = startup->directory.mailboxes;
    /* Ranks that share a core have no cache of their own for the pool to outgrow. */
    size_t cache_bytes = sbgp_crowded(&context->job, context->rank) ? 0 : context->job.caches.l2;
    sm_pool_open(&context->pool, &context->arena, startup->bootstrap.machine.seats, cache_bytes,
                 context->lock.needed);
    TRY(local_show_life(context));
    TRY(open_network(startup, &mine->network));
    TRY(watchdog_open(context, &world->watchdog, &mine->oob));
    watchdog_channel(world->watchdog)->addresses = startup->directory.oob_addresses;
    TRY(teams_open_world(world));
    return context->settings.progress_thread ? progress_thread_start(world) : STRATA_OK;
}

static void keep_addresses(void *context, int rank, const void *record)
{
    const struct directory *directory = context;
    const struct address_record *theirs = record;
    directory->addresses[rank] = theirs->network;
    directory->oob_addresses[rank] = theirs->oob;
}

static strata_status share_addresses(struct startup *startup)
{
    TRY(bootstrap_publish(&startup->bootstrap, &startup->addresses, sizeof startup->addresses));
    return bootstrap_collect(&startup->bootstrap, keep_addresses, &startup->directory);
}

/* ---- The outcome ---- */

/* Ranks could not tell each other their addresses later, so all do it now, in a fifth round. */
static strata_status do_without_udp(struct startup *startup)
{
    const struct context *context = &startup->world->context;
    watchdog_channel(startup->world->watchdog)->ignores_refusals = true;
    if (context->rank == 0)
        log_message(STRATA_LOG_WARNING, "UDP does not pass between the nodes, so a fault on "
                                        "another node may show only by STRATA_TIMEOUT");
    if (!startup->any_lazy)
        return STRATA_OK;
    STEP(ofi_open_now(context->endpoint, &startup->addresses.network));
    return share_addresses(startup);
}

static strata_status share_outcome(struct startup *startup)
{
    struct bootstrap *bootstrap = &startup->bootstrap;
    struct world *world = startup->world;
    const struct context *context = &world->context;
    bool udp_passes = true;
    if (context->endpoint && STEP(ofi_meet(context->endpoint, startup->directory.addresses)) &&
        context->peers[context->rank].local == 0)
        STEP(reach_neighbors(world, &udp_passes));
    bootstrap->flags = udp_passes ? 0 : UDP_IS_BLOCKED;
    TRY(bootstrap_publish(bootstrap, NULL, 0));
    TRY(bootstrap_collect(bootstrap, NULL, NULL));
    return bootstrap->flags & UDP_IS_BLOCKED ? do_without_udp(startup) : STRATA_OK;
}

static strata_status start(struct startup *startup, const strata_options *options)
{
    TRY(bootstrap_compare_versions(&startup->bootstrap));
    TRY(share_localities(startup, options));
    STEP(open_world(startup, &startup->addresses));
    TRY(share_addresses(startup));
    return share_outcome(startup);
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
    if (!known.publish != !known.fetch)
        return FAIL(STRATA_ERR_ARGUMENT, "%s: publish and fetch go together", __func__);
    if ((!known.allgather && !known.fetch) || known.rank < 0 || known.rank >= known.ranks)
        return FAIL(STRATA_ERR_ARGUMENT, "%s: the host needs an allgather, and has rank %d of %d",
                    __func__, known.rank, known.ranks);

    struct startup startup = {0};
    TRY(bootstrap_open(&startup.bootstrap, &known));
    strata_status status = start(&startup, options);
    bootstrap_close(&startup.bootstrap);
    free(startup.shared_text);
    if (status == STRATA_OK)
        *world = startup.world->team;
    else
        world_destroy(startup.world);
    return status;
}
