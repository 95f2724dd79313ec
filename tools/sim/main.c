/* strata-sim: one call on a job that does not exist. */
#include "base/status.h"
#include "common/format.h"
#include "common/tool.h"
#include "report.h"
#include "timeline.h"

#include <string.h>

/* In units of work_of(). A core does some millions a second. */
static const double quick_work = 2e7, most_work = 2e10;

/* Roughly what a run must do, from one rank's plan, so that a hopeless one is refused at once. */
static strata_status work_of(struct topology *topology, const struct shape *shape, double *work)
{
    struct selection selection;
    struct fragment fragment = {0};
    struct plan plan;
    *work = 0;
    TRY(selection_make(topology, shape, &selection));
    if (!selection_next(&selection, &fragment))
        return STRATA_OK;
    TRY(selection_plan(&selection, &fragment, topology->ranks - 1, &plan));
    const struct family_traits *traits = &family_traits[shape->family];
    bool all_blocks = !family_has_root(shape->family) && (traits->in_blocks || traits->out_blocks);
    double each = 4 + plan.step_count + plan.operand_count + (all_blocks ? fragment.count : 0) +
                  (selection.algorithm == ALGORITHM_DIRECT ? topology->ranks / 16 : 0);
    plan_free(&plan);
    do
        *work += each * topology->ranks;
    while (*work <= most_work && selection_next(&selection, &fragment));
    return STRATA_OK;
}

static strata_status simulate(const struct sim_call *call, double limit, const char *otherwise,
                              struct sim_result *result)
{
    double work;
    TRY(work_of(call->topology, call->shapes, &work));
    if (work > limit)
        return FAIL(STRATA_ERR_RESOURCE, "%s",
                    work > most_work ? "the call has too many steps to simulate; try "
                                       "fewer ranks or bytes"
                                     : otherwise);
    strata_status status = sim_run(call, result);
    if (status == STRATA_ERR_MISMATCH)
        die(EXIT_FAILURE, "the plans are wrong, which is a bug in Strata: %s", strata_last_error());
    return status;
}

/* The same team, with every rank talking through the network, and the rules for such a team. */
static strata_status simulate_flat(const struct options *options, struct sim_call call,
                                   struct topology *flat, struct sim_result *result)
{
    const struct topology *own = call.topology;
    *flat = (struct topology){.job = own->job,
                              .rules = own->rules,
                              .ranks = own->ranks,
                              .settings = own->settings,
                              .tcp = own->tcp};
    memcpy(flat->settings.levels, "flat", sizeof "flat");
    TRY(topology_open(flat));
    call.topology = flat;
    call.observe = NULL;
    return simulate(&call, options->flat == COMPARE_ALWAYS ? most_work : quick_work,
                    "that would take long; --flat asks for it", result);
}

int main(int argc, char **argv)
{
    static struct options options;
    static struct imagined imagined;
    static struct topology flat_topology;
    static struct sim_result result, flat;
    struct shape shape;
    options_read(argc, argv, &options);
    imagine(&options.query, false, &imagined);
    imagined.topology.tcp = options.tcp;
    check(query_shape(&options.query, &imagined.topology, &shape));

    bool is_flat = text_same(imagined.settings.team.levels, "flat");
    struct sim_call call = {.topology = &imagined.topology,
                            .shapes = &shape,
                            .machine = true_tree(&imagined.topology),
                            .model = options.model,
                            .memory_limit = options.memory};
    if (options.timeline) {
        call.observe = timeline_add;
        call.context = timeline_open(options.timeline, call.topology, options.timeline_ranks);
    }
    check(simulate(&call, most_work, "", &result));
    if (options.timeline)
        timeline_close(call.context);

    struct report report = {&options, &imagined, call.machine->nodes, &result, NULL, NULL};
    if (options.flat != COMPARE_NEVER && !is_flat) {
        if (simulate_flat(&options, call, &flat_topology, &flat) == STRATA_OK)
            report.flat = &flat;
        else
            report.why_no_flat = strata_last_error();
    }
    (options.query.json ? report_json : report_text)(&report);

    sim_result_free(&result);
    sim_result_free(&flat);
    topology_close(&flat_topology);
    imagined_close(&imagined);
    return finish_output();
}
