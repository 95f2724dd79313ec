#include "subject.h"

#include "common/format.h"
#include "common/tool.h"
#include "ml/team/team.h"
#include "sbgp/layout.h"
#include "sbgp/machine.h"
#include "sbgp/placement.h"

#include <string.h>

/* A launcher that Strata cannot use counts too: strata_init then says what is wrong. */
static bool is_launched(void)
{
    return getenv("PMIX_RANK") || getenv("PMI_RANK") || getenv("SLURM_STEP_NUM_TASKS");
}

/* A machine that cannot be read is reported when the job is imagined. */
static int count_cores(void)
{
    struct sbgp_machine *machine;
    int cores =
        sbgp_machine_open(NULL, "", &machine) == STRATA_OK ? sbgp_machine_cores(machine) : 1;
    sbgp_machine_close(machine);
    return cores;
}

static void join(const struct query *query, struct subject *subject)
{
    strata_options options = STRATA_OPTIONS_INIT;
    options.settings = query->settings;
    check(strata_init(&options, &subject->world));
    strata_team *team = subject->world;
    subject->settings = &team->exec.context->settings;
    subject->topology = &team->exec.group->topology;
    subject->crowded = allocate((size_t)strata_team_size(team), sizeof(bool));
    bool crowded = sbgp_crowded(&team->exec.context->job, strata_team_rank(team));
    check(strata_gather(team, &crowded, subject->crowded, 1, STRATA_BOOL, 0));
}

/* Without a placement, a node is like the one before it if it has as many ranks. */
static void find_crowding(const struct sbgp_job *job, bool *crowded)
{
    for (int rank = 0; rank < job->ranks; rank++) {
        int twin = rank - sbgp_layout_seat(job->layout, rank).ranks;
        bool repeats = !job->placement && twin >= 0 &&
                       sbgp_layout_seat(job->layout, twin).ranks == rank - twin &&
                       memcmp(&job->localities[twin].cpus, &job->localities[rank].cpus,
                              sizeof(struct sbgp_cpus)) == 0;
        crowded[rank] = repeats ? crowded[twin] : sbgp_crowded(job, rank);
    }
}

static void make_up(struct query query, struct subject *subject)
{
    struct imagined *imagined = &subject->imagined;
    struct phrase one_node;
    if (!query.layout && settings_load(&imagined->settings, query.settings) == STRATA_OK &&
        !*imagined->settings.layout) {
        one_node = phrase_of("1x%d", count_cores());
        query.layout = one_node.text;
    }
    imagine(&query, true, imagined);
    subject->settings = &imagined->settings;
    subject->topology = &imagined->topology;
    subject->crowded = allocate((size_t)imagined->job.ranks, sizeof(bool));
    find_crowding(&imagined->job, subject->crowded);
}

bool subject_open(const struct query *query, struct subject *subject)
{
    if (!query->layout && is_launched())
        join(query, subject);
    else
        make_up(*query, subject);
    subject->machine = true_tree(subject->topology);
    return !subject->world || strata_team_rank(subject->world) == 0;
}

const char *subject_node_name(const struct subject *subject, int rank)
{
    const struct sbgp_job *job = subject->topology->job;
    if (job->placement && job->placement->has_nodes)
        return job->placement->places[job->placement->assignments[rank].node].name;
    return job->localities[rank].host_name;
}

void subject_close(struct subject *subject)
{
    free(subject->crowded);
    if (!subject->world)
        imagined_close(&subject->imagined);
    else
        check(strata_finalize(subject->world));
}
