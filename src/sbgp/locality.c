#include "sbgp/locality.h"

#include "base/ini_file.h"
#include "base/util.h"
#include "sbgp/layout.h"
#include "sbgp/machine.h"
#include "sbgp/placement.h"
#include "sbgp/process.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(struct sbgp_locality) == 192 &&
                   offsetof(struct sbgp_locality, host_name) + SBGP_HOST_NAME_BYTES == 192,
               "records travel between ranks, so they have no padding");

static bool placement_has_nodes(const struct sbgp_job *job)
{
    return job->placement && job->placement->has_nodes;
}

static const struct sbgp_location *location_of(const struct sbgp_job *job, int rank)
{
    bool listed = job->placement && job->placement->location_count > 0;
    int index = listed ? job->placement->assignments[rank].location : -1;
    return index < 0 ? NULL : &job->placement->locations[index];
}

/* ---- Opening and closing ------------------------------------------------------------------ */

static strata_status open_placement(struct sbgp_job *job, const char *path, const char *text)
{
    if (!text && !*path)
        return STRATA_OK;
    TRY(sbgp_placement_read(text ? "the placement text" : path, text, job->ranks, &job->placement));
    if (job->layout && job->placement->has_nodes && !job->imagined)
        return FAIL_AT(job->placement->path, 0,
                       "[nodes] and STRATA_LAYOUT both put ranks on nodes; use only one");
    if (job->layout && job->layout->has_sockets && job->placement->location_count > 0)
        return FAIL_AT(job->placement->path, 0,
                       "[locations] and the layout both put ranks on sockets; use only one");
    return STRATA_OK;
}

/* What follows the layout, for real and imagined jobs alike. */
static strata_status open_job(struct sbgp_job *job, int ranks, const struct settings *settings,
                              const char *placement_text)
{
    if (ranks < 1 || ranks > SBGP_MAX_RANKS)
        return FAIL(STRATA_ERR_ARGUMENT, "a job may have 1 to %d ranks, not %d", SBGP_MAX_RANKS,
                    ranks);
    if (job->layout && job->layout->ranks != ranks)
        return FAIL(STRATA_ERR_SETTING, "STRATA_LAYOUT=%.60s has %d ranks, but the job has %d",
                    settings->layout, job->layout->ranks, ranks);
    if (sbgp_check_levels(settings->team.levels) != STRATA_OK)
        return FAIL(STRATA_ERR_SETTING, "STRATA_LEVELS: %s", strata_last_error());
    job->ranks = ranks;
    memcpy(job->interface, settings->interface, sizeof job->interface);
    TRY(open_placement(job, settings->placement, placement_text));
    job->overrides = (uint32_t)hash_bytes(job->placement ? job->placement->hash : 0,
                                          settings->layout, strlen(settings->layout));
    return STRATA_OK;
}

strata_status sbgp_job_open(struct sbgp_job *job, int ranks, const struct settings *settings,
                            const char *placement_text)
{
    *job = (struct sbgp_job){0};
    strata_status status =
        *settings->layout ? sbgp_layout_parse(settings->layout, &job->layout) : STRATA_OK;
    if (status != STRATA_OK)
        return FAIL(status, "STRATA_LAYOUT: %s", strata_last_error());
    return open_job(job, ranks, settings, placement_text);
}

void sbgp_job_close(struct sbgp_job *job)
{
    if (job->imagined)
        free(job->localities);
    free(job->layout);
    sbgp_placement_free(job->placement);
    *job = (struct sbgp_job){0};
}

/* ---- One rank's record -------------------------------------------------------------------- */

/* Where the overrides number the nodes, `node` is that number. */
static strata_status join_node(const struct sbgp_job *job, int rank, const char *host_name,
                               struct sbgp_locality *record)
{
    memcpy(record->host_name, host_name, strnlen(host_name, sizeof record->host_name - 1));
    record->overrides = job->overrides;
    record->node = record->host;
    record->uplink = -1;
    const char *name = host_name;
    char virtual_name[TEXT_NUMBER_BYTES];
    if (placement_has_nodes(job)) {
        record->node = (uint64_t)job->placement->assignments[rank].node;
        name = job->placement->places[record->node].name;
    } else if (job->layout) {
        record->node = (uint64_t)sbgp_layout_seat(job->layout, rank).node;
        snprintf(virtual_name, sizeof virtual_name, "node%d", (int)record->node);
        name = virtual_name;
    }
    return job->placement ? sbgp_placement_uplink(job->placement, name, &record->uplink)
                          : STRATA_OK;
}

/* A node of like sockets, each with one memory and one L3, and a core for each rank. */
static void seat_on_plain_node(struct sbgp_seat seat, struct sbgp_locality *record)
{
    int cores = seat.ranks / max_int(seat.sockets, 1);
    struct sbgp_object socket = {(uint16_t)(seat.index - seat.index % cores),
                                 (uint16_t)min_int(cores, UINT16_MAX)};
    struct sbgp_object core = {(uint16_t)seat.index, 1};
    struct sbgp_object *objects = record->objects;
    objects[SBGP_SOCKET] = objects[SBGP_NUMA] = objects[SBGP_L3] = socket;
    objects[SBGP_L2] = objects[SBGP_L1] = objects[SBGP_CORE] = objects[SBGP_PU] = core;
    record->flags |= SBGP_BOUND;
}

static strata_status seat_at_location(const struct sbgp_job *job, int rank,
                                      struct sbgp_machine *machine, struct sbgp_locality *record)
{
    const struct sbgp_location *location = location_of(job, rank);
    TRY_AT(job->placement->path, location->line,
           sbgp_machine_place(machine, location, job->placement->assignments[rank].turn, record));
    return STRATA_OK;
}

/* Unless the overrides settle the nodes, that takes a sight of all the records. */
static bool knows_neighbours(const struct sbgp_job *job)
{
    return job->layout || placement_has_nodes(job) || job->locate_again;
}

/* A rank that does not know its neighbours takes the whole job to be on its node. */
static struct sbgp_seat seat_of(const struct sbgp_job *job, int rank)
{
    if (placement_has_nodes(job)) {
        const struct sbgp_assignment *assignment = &job->placement->assignments[rank];
        return (struct sbgp_seat){.index = assignment->index,
                                  .ranks = job->placement->places[assignment->node].ranks};
    }
    if (job->layout)
        return sbgp_layout_seat(job->layout, rank);
    struct sbgp_seat seat = {0};
    for (int other = 0; other < job->ranks; other++) {
        if (!job->locate_again || job->localities[other].node == job->localities[rank].node) {
            seat.index += other < rank;
            seat.ranks++;
        }
    }
    return seat;
}

static strata_status seat_real_rank(const struct sbgp_job *job, int rank,
                                    struct sbgp_machine *machine, struct sbgp_locality *record)
{
    struct sbgp_seat seat = seat_of(job, rank);
    if (seat.sockets) {
        seat_on_plain_node(seat, record);
        return STRATA_OK;
    }
    if (location_of(job, rank))
        return seat_at_location(job, rank, machine, record);
    if (sbgp_machine_is_real(machine))
        return sbgp_machine_find_self(machine, record);
    if (!knows_neighbours(job))
        record->flags |= SBGP_PROVISIONAL;
    return sbgp_machine_spread(machine, seat.index, seat.ranks, record);
}

strata_status sbgp_locate(const struct sbgp_job *job, int rank, struct hwloc_topology *topology,
                          struct sbgp_locality *mine, char near_cards[SBGP_CARD_NAMES_BYTES])
{
    struct sbgp_locality record = {0};
    char host_name[SBGP_FULL_HOST_NAME_BYTES];
    TRY(sbgp_process_identify(&record, host_name));
    struct sbgp_machine *machine = NULL;
    strata_status status = join_node(job, rank, host_name, &record);
    if (status == STRATA_OK)
        status = sbgp_machine_open(topology, job->interface, &machine);
    if (status == STRATA_OK)
        status = seat_real_rank(job, rank, machine, &record);
    record.cpus = sbgp_process_cpus();
    if (status == STRATA_OK) {
        record.caches = sbgp_machine_caches(machine, record.cpus.first);
        sbgp_machine_near_cards(machine, near_cards);
    }
    sbgp_machine_close(machine);
    sbgp_process_quotas("", record.quotas);
    *mine = record;
    return status;
}

/* ---- All records -------------------------------------------------------------------------- */

static strata_status refuse_sharing(const struct sbgp_job *job, int a, int b)
{
    const char *a_host = job->localities[a].host_name;
    const char *b_host = job->localities[b].host_name;
    return FAIL(
        STRATA_ERR_SETTING,
        "%.200s puts rank %d (on %s) and rank %d (on %s) on one node, but they cannot share "
        "memory: %s",
        placement_has_nodes(job) ? job->placement->path : "STRATA_LAYOUT", a, a_host, b, b_host,
        strcmp(a_host, b_host) != 0 ? "they are on different hosts"
                                    : "they differ in user or in network namespace");
}

static strata_status check_numbered_nodes(const struct sbgp_job *job, int nodes)
{
    int *first_rank = malloc((size_t)nodes * sizeof *first_rank);
    if (!first_rank)
        return FAIL_NO_MEMORY("the list of nodes");
    memset(first_rank, -1, (size_t)nodes * sizeof *first_rank);
    strata_status status = STRATA_OK;
    for (int rank = 0; rank < job->ranks && status == STRATA_OK; rank++) {
        int *first = &first_rank[job->localities[rank].node % (uint64_t)nodes];
        if (*first < 0)
            *first = rank;
        else if (job->localities[*first].host != job->localities[rank].host)
            status = refuse_sharing(job, *first, rank);
    }
    free(first_rank);
    return status;
}

static uint32_t least_known(uint32_t a, uint32_t b) { return a && (!b || a < b) ? a : b; }

static struct sbgp_caches smallest_caches(const struct sbgp_job *job)
{
    struct sbgp_caches least = {0};
    for (int rank = 0; rank < job->ranks; rank++) {
        struct sbgp_caches theirs = job->localities[rank].caches;
        least =
            (struct sbgp_caches){least_known(least.l1, theirs.l1), least_known(least.l2, theirs.l2),
                                 least_known(least.l3, theirs.l3)};
    }
    return (struct sbgp_caches){least.l1 ? least.l1 : 32 << 10, least.l2 ? least.l2 : 1 << 20,
                                least.l3 ? least.l3 : 32 << 20};
}

strata_status sbgp_job_settle(struct sbgp_job *job)
{
    bool provisional = false;
    bool one_node = true;
    for (int rank = 0; rank < job->ranks; rank++) {
        const struct sbgp_locality *record = &job->localities[rank];
        if (record->overrides != job->localities[0].overrides)
            return FAIL(STRATA_ERR_SETTING,
                        "ranks 0 and %d have different layouts or different placement files", rank);
        provisional |= (record->flags & SBGP_PROVISIONAL) != 0;
        one_node &= record->node == job->localities[0].node;
    }
    job->caches = smallest_caches(job);
    job->locate_again = provisional && !one_node;
    if (placement_has_nodes(job))
        return check_numbered_nodes(job, job->placement->place_count);
    return job->layout ? check_numbered_nodes(job, job->layout->nodes) : STRATA_OK;
}

/* ---- Imagined jobs ------------------------------------------------------------------------ */

static strata_status imagine_rank(struct sbgp_job *job, int rank, struct sbgp_machine *machine)
{
    struct sbgp_locality *record = &job->localities[rank];
    struct sbgp_seat seat = sbgp_layout_seat(job->layout, rank);
    char host_name[TEXT_NUMBER_BYTES];
    snprintf(host_name, sizeof host_name, "node%d", seat.node);
    record->host = record->kernel = (uint64_t)seat.node;
    TRY(join_node(job, rank, host_name, record));
    if (location_of(job, rank))
        return seat_at_location(job, rank, machine, record);
    if (machine && !seat.sockets) {
        seat = seat_of(job, rank);
        return sbgp_machine_spread(machine, seat.index, seat.ranks, record);
    }
    seat_on_plain_node(seat, record);
    return STRATA_OK;
}

static strata_status imagine(struct sbgp_job *job, const char *layout,
                             const struct settings *settings, bool like_this_machine)
{
    *job = (struct sbgp_job){.imagined = true};
    TRY(sbgp_layout_parse(layout, &job->layout));
    TRY(open_job(job, job->layout->ranks, settings, NULL));
    if (!(job->localities = calloc((size_t)job->ranks, sizeof *job->localities)))
        return FAIL_NO_MEMORY("the ranks' localities");
    struct sbgp_machine *machine = NULL;
    strata_status status = STRATA_OK;
    if (like_this_machine || sbgp_machine_is_described() ||
        (job->placement && job->placement->location_count > 0))
        status = sbgp_machine_open(NULL, job->interface, &machine);
    for (int rank = 0; rank < job->ranks && status == STRATA_OK; rank++)
        status = imagine_rank(job, rank, machine);
    if (machine && status == STRATA_OK)
        job->localities[0].caches = sbgp_machine_caches(machine, 0);
    sbgp_machine_close(machine);
    return status == STRATA_OK ? sbgp_job_settle(job) : status;
}

strata_status sbgp_job_imagine(struct sbgp_job *job, const char *layout,
                               const struct settings *settings)
{
    return imagine(job, layout, settings, false);
}

strata_status sbgp_job_imagine_here(struct sbgp_job *job, const char *layout,
                                    const struct settings *settings)
{
    return imagine(job, layout, settings, true);
}
