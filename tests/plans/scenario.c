#include "scenario.h"

#include "common/tool.h"
#include "sbgp/layout.h"
#include "sbgp/placement.h"

#include <string.h>

enum { MOST_SETTINGS = 16 };

/* A common cluster. The times decide the order of the steps, and show cliffs. */
static const struct sim_model model = {.latency = 1.5e-6,
                                       .overhead = 0.25e-6,
                                       .gap = 20e-9,
                                       .wire_byte = 1 / 12e9,
                                       .flag_latency = 0.1e-6,
                                       .step = 5e-9,
                                       .copy_byte = 1 / 10e9,
                                       .reduce_byte = 1 / 8e9};

#define ASSERT_OK(call)                                                                            \
    do {                                                                                           \
        if ((call) != STRATA_OK)                                                                   \
            fail_msg("%s", strata_last_error());                                                   \
    } while (0)

/* ---- Clusters ---- */

static void load_settings(const struct cluster *cluster, struct settings *settings)
{
    char text[SCENARIO_TEXT_BYTES];
    const char *list[MOST_SETTINGS + 1] = {0};
    char *rest = memcpy(text, cluster->settings, sizeof text);
    for (int i = 0; i < MOST_SETTINGS; i++)
        list[i] = text_next(&rest, " ");
    ASSERT_OK(settings_load(settings, list));
}

static void add_switches(struct cluster *cluster)
{
    struct sbgp_job *job = &cluster->job;
    char *text = NULL;
    size_t bytes;
    FILE *stream = open_memstream(&text, &bytes);
    int nodes = job->layout->nodes;
    int switches = (nodes - 1) / cluster->switch_size + 1;
    fprintf(stream, "[placement]\nversion = 1\n[switches]\n");
    for (int node = 0; node < nodes; node++)
        fprintf(stream, "s%d = node%d\n",
                cluster->seed % 2 ? node % switches : node / cluster->switch_size, node);
    fprintf(stream, "[racks]\n");
    for (int index = 0; index < switches; index++)
        fprintf(stream, "r%d = s%d\n", index / 2, index);
    ASSERT_OK(sbgp_placement_read("text", text_finish(stream, &text), job->ranks, &job->placement));
    free(text);
    for (int rank = 0; rank < job->ranks; rank++)
        ASSERT_OK(sbgp_placement_uplink(job->placement, job->localities[rank].host_name,
                                        &job->localities[rank].uplink));
}

static void bind_oddly(struct cluster *cluster, struct dice *dice)
{
    for (int rank = 0; rank < cluster->job.ranks; rank++) {
        struct sbgp_locality *record = &cluster->job.localities[rank];
        if (dice_one_in(dice, 4))
            memset(record->objects, 0, sizeof record->objects);
        if (dice_one_in(dice, 4))
            record->flags |= SBGP_NEAR_NETWORK;
    }
}

static void deal_round_robin(const struct sbgp_job *job, int *members)
{
    for (int turn = 0, dealt = 0; dealt < job->ranks; turn++)
        for (int rank = 0; rank < job->ranks; rank++)
            if (sbgp_layout_seat(job->layout, rank).index == turn)
                members[dealt++] = rank;
}

void cluster_open(struct cluster *cluster)
{
    struct settings settings;
    struct dice dice = dice_for(cluster->seed, 1);
    load_settings(cluster, &settings);
    ASSERT_OK(sbgp_job_imagine(&cluster->job, cluster->layout, &settings));
    int ranks = cluster->job.ranks;
    if (cluster->switch_size)
        add_switches(cluster);
    if (cluster->odd_binding)
        bind_oddly(cluster, &dice);
    cluster->members = cluster->order == ORDER_BLOCK ? NULL : allocate((size_t)ranks, sizeof(int));
    if (cluster->order == ORDER_ROUND_ROBIN)
        deal_round_robin(&cluster->job, cluster->members);
    if (cluster->order == ORDER_SHUFFLED)
        dice_permute(&dice, cluster->members, ranks);
    cluster->topology = (struct topology){.job = &cluster->job,
                                          .members = cluster->members,
                                          .ranks = ranks,
                                          .settings = settings.team};
    ASSERT_OK(topology_open(&cluster->topology));
}

void cluster_plain(struct cluster *cluster, const char *format, ...)
{
    *cluster = (struct cluster){0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cluster->layout, sizeof cluster->layout, format, arguments);
    va_end(arguments);
    cluster_open(cluster);
}

void cluster_close(struct cluster *cluster)
{
    topology_close(&cluster->topology);
    sbgp_job_close(&cluster->job);
    free(cluster->members);
}

/* ---- The v-forms ---- */

static size_t element_of(const struct scenario *scenario)
{
    return scenario->element ? scenario->element : 8;
}

/* The length of what one rank sends to another: often empty, often the most, or anything between.
 */
static size_t uneven_length(const struct scenario *scenario, int sender, int receiver)
{
    const struct family_traits *traits = &family_traits[scenario->family];
    int a = traits->out_blocks ? sender : 0;
    int b = traits->in_blocks ? receiver : 0;
    bool swap = scenario->in_place && a > b;
    struct dice dice =
        dice_for(scenario->seed, (uint64_t)(swap ? b : a) << 32 | (uint64_t)(swap ? a : b));
    size_t kind = dice_below(&dice, 4 + scenario->seed % 3 * 4);
    size_t count = kind == 0 ? scenario->count : dice_below(&dice, scenario->count + 1);
    return kind > 2 ? 0 : count * element_of(scenario);
}

/* Blocks lie in any order and with gaps, except in reduce_scatterv. `room` takes 2 * ranks. */
static struct blocks uneven_blocks(const struct scenario *scenario, int rank, int ranks,
                                   bool outgoing, size_t *room)
{
    struct dice dice = dice_for(scenario->seed + 1, 2 * (uint64_t)rank + outgoing);
    bool tidy = scenario->family == FAMILY_REDUCE_SCATTER || dice_one_in(&dice, 3);
    int *order = allocate((size_t)ranks, sizeof *order);
    dice_permute(&dice, order, ranks);
    size_t end = 0;
    for (int i = 0; i < ranks; i++) {
        int peer = tidy ? i : order[i];
        room[peer] = uneven_length(scenario, outgoing ? rank : peer, outgoing ? peer : rank);
        room[ranks + peer] = end + (tidy ? 0 : dice_below(&dice, 2) * element_of(scenario));
        end = room[ranks + peer] + room[peer];
    }
    free(order);
    return (struct blocks){.lengths = room, .offsets = room + ranks};
}

/* `room` takes 4 * ranks. */
static void make_uneven(const struct scenario *scenario, int rank, int ranks, size_t *room,
                        struct shape *shape)
{
    const struct family_traits *traits = &family_traits[scenario->family];
    bool has_blocks = !family_has_root(scenario->family) || rank == scenario->root;
    shape->uneven = true;
    shape->in = (struct blocks){.bytes = uneven_length(scenario, rank, rank)};
    shape->out = shape->in;
    if (traits->in_blocks)
        shape->in =
            has_blocks ? uneven_blocks(scenario, rank, ranks, true, room) : (struct blocks){0};
    if (traits->out_blocks)
        shape->out = has_blocks ? uneven_blocks(scenario, rank, ranks, false, room + 2 * ranks)
                                : (struct blocks){0};
    if (scenario->family == FAMILY_ALLTOALL && scenario->in_place)
        shape->in = shape->out;
}

static size_t largest_block(const struct shape *shapes, int ranks)
{
    size_t largest = 0;
    for (int rank = 0; rank < ranks; rank++)
        for (int peer = 0; peer < ranks; peer++)
            largest = max_size(largest, block_bytes(&shapes[rank].in, peer));
    return largest;
}

/* ---- Datatypes ---- */

/* All that other ranks can see of a plan, but for the data. */
static uint64_t hash_of_traffic(const struct plan *plan)
{
    uint64_t hash = hash_bytes(0, plan->readers, (size_t)plan->reader_count * sizeof(int));
    for (const struct step *step = plan->steps; step != plan_end(plan); step++)
        if (step->kind != STEP_COPY && step->kind != STEP_REDUCE && step->kind != STEP_DIVIDE)
            hash = hash_word(hash_word(hash_word(hash_word(hash, step->kind), (uint64_t)step->peer),
                                       (uint64_t)step->stage),
                             step->bytes);
    return hash;
}

static void check_only_copies_touch(const struct plan *plan, enum space space)
{
    for (const struct step *step = plan->steps; step != plan_end(plan); step++)
        if (step->kind != STEP_COPY && step->bytes)
            CHECK((step->kind == STEP_SEND ? step->from : step->to).space != space);
    for (int i = 0; i < plan->operand_count; i++)
        CHECK(plan->operands[i].space != space);
}

static void stage_plan(struct plan *plan, int rank, int fragment, void *scenario)
{
    (void)fragment;
    struct dice dice = dice_for(((const struct scenario *)scenario)->seed + 2, (uint64_t)rank);
    bool typed_in = !dice_one_in(&dice, 3);
    bool typed_out = !dice_one_in(&dice, 3);
    uint64_t traffic = hash_of_traffic(plan);
    CHECK(plan_stage(plan, typed_in, typed_out));
    CHECK(hash_of_traffic(plan) == traffic);
    if (typed_in)
        check_only_copies_touch(plan, SPACE_IN);
    if (typed_out)
        check_only_copies_touch(plan, SPACE_OUT);
}

/* ---- Calls ---- */

static struct shape shape_for(const struct scenario *scenario, int rank)
{
    size_t element = element_of(scenario);
    size_t bytes = scenario->family == FAMILY_BARRIER ? 0 : scenario->count * element;
    struct shape shape = shape_of(scenario->family, bytes, element, scenario->root);
    shape.exclusive = scenario->exclusive;
    shape.averages = scenario->averages;
    shape.ordered = scenario->ordered;
    shape.in_place =
        scenario->in_place && (!family_has_root(scenario->family) || rank == scenario->root);
    return shape;
}

strata_status scenario_run(struct cluster *cluster, const struct scenario *scenario,
                           struct sim_result *result)
{
    int ranks = cluster->topology.ranks;
    size_t each = scenario->uneven ? 4 * (size_t)ranks : 0;
    struct shape *shapes = allocate((size_t)ranks, sizeof *shapes);
    size_t *room = allocate((size_t)ranks * each, sizeof *room);
    for (int rank = 0; rank < ranks; rank++) {
        shapes[rank] = shape_for(scenario, rank);
        if (scenario->uneven)
            make_uneven(scenario, rank, ranks, room + (size_t)rank * each, &shapes[rank]);
    }
    size_t largest = scenario->uneven ? largest_block(shapes, ranks) : shapes[0].bytes;
    for (int rank = 0; rank < ranks; rank++)
        shapes[rank].bytes = largest;

    cluster->topology.settings.forced[scenario->family] = scenario->forced;
    strata_status status = sim_run(
        &(struct sim_call){.topology = &cluster->topology,
                           .shapes = shapes,
                           .by_rank = scenario->uneven || scenario->in_place,
                           .model = model,
                           .counts_awaited = scenario->counts_awaited,
                           .tamper = scenario->typed ? stage_plan : scenario->tamper,
                           .context = scenario->typed ? (void *)scenario : scenario->context},
        result);
    free(room);
    free(shapes);
    return status;
}

const char *scenario_text(const struct cluster *cluster, const struct scenario *scenario)
{
    static const char *const orders[] = {"", " round robin", " shuffled"};
    static char text[3 * SCENARIO_TEXT_BYTES];
    char algorithm[ALGORITHM_TEXT_BYTES];
    snprintf(text, sizeof text,
             "%s by %s of %zu x %zu bytes, root %d%s%s%s%s%s%s, on %s%s%s, switches of %d, "
             "seed %llu [%s]",
             family_name(scenario->family), algorithm_format(scenario->forced, algorithm),
             scenario->count, element_of(scenario), scenario->root,
             scenario->exclusive ? ", exclusive" : "", scenario->averages ? ", average" : "",
             scenario->ordered ? ", ordered" : "", scenario->in_place ? ", in place" : "",
             scenario->uneven ? ", uneven" : "", scenario->typed ? ", typed" : "", cluster->layout,
             orders[cluster->order], cluster->odd_binding ? " oddly bound" : "",
             cluster->switch_size, (unsigned long long)cluster->seed, cluster->settings);
    return text;
}

void scenario_prove(struct cluster *cluster, const struct scenario *scenario,
                    struct sim_result *result)
{
    struct sim_result own;
    if (scenario_run(cluster, scenario, result ? result : &own) != STRATA_OK)
        fail_msg("%s: %s", scenario_text(cluster, scenario), strata_last_error());
    if (!result)
        sim_result_free(&own);
}

bool scenario_prove_if_supported(struct cluster *cluster, const struct scenario *scenario)
{
    struct sim_result result;
    strata_status status = scenario_run(cluster, scenario, &result);
    sim_result_free(&result);
    if (status != STRATA_OK && status != STRATA_ERR_UNSUPPORTED)
        fail_msg("%s: %s", scenario_text(cluster, scenario), strata_last_error());
    return status == STRATA_OK;
}

void scenario_make_legal(struct scenario *scenario)
{
    enum family family = scenario->family;
    const struct family_traits *traits = &family_traits[family];
    scenario->exclusive &= family == FAMILY_SCAN;
    scenario->averages &= traits->reduces && family != FAMILY_SCAN;
    scenario->ordered &= traits->reduces;
    scenario->in_place &= family != FAMILY_BARRIER && family != FAMILY_BROADCAST;
    scenario->uneven &= traits->in_blocks || traits->out_blocks;
    if (!family_has_root(family))
        scenario->root = 0;
}

int algorithms_of(enum family family, enum algorithm algorithms[ALGORITHMS])
{
    int count = 0;
    for (enum algorithm algorithm = ALGORITHM_AUTO; algorithm < ALGORITHMS; algorithm++)
        if (family_offers(family, algorithm))
            algorithms[count++] = algorithm;
    return count;
}
