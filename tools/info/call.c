/* What the library does for one call: at each level, and on one rank. */
#include "base/status.h"
#include "common/tool.h"
#include "hierarchy.h"
#include "ml/plan/compose.h"
#include "op/op.h"
#include "sections.h"

#include <string.h>

enum { MOST_LEVELS = SBGP_FLAT + 2, STEPS_SHOWN = 200 };

static uint64_t count_fragments(const struct selection *selection, struct fragment fragment)
{
    /* A call may have billions of fragments, so the middle of each window is stepped over. */
    uint64_t count = 0;
    for (bool more = fragment.count > 0; more; count++) {
        if (fragment.bytes && fragment.offset + 2 * fragment.bytes < selection->shape.bytes) {
            size_t skipped = (selection->shape.bytes - fragment.offset) / fragment.bytes - 2;
            fragment.offset += skipped * fragment.bytes;
            count += skipped;
        }
        more = selection_next(selection, &fragment);
    }
    return count;
}

strata_status explain_call(const struct subject *subject, const struct query *query, size_t rank,
                           struct explanation *call)
{
    struct shape shape;
    *call = (struct explanation){.query = query, .rank = (int)rank};
    if (rank >= (size_t)subject->topology->ranks)
        return FAIL(STRATA_ERR_ARGUMENT, "rank %zu is not among the %d ranks", rank,
                    subject->topology->ranks);
    TRY(query_shape(query, subject->topology, &shape));
    TRY(selection_make(subject->topology, &shape, &call->selection));
    if (!selection_next(&call->selection, &call->first))
        return STRATA_OK;
    call->fragments = count_fragments(&call->selection, call->first);
    return selection_plan(&call->selection, &call->first, call->rank, &call->plan);
}

/* ---- Levels ---- */

struct level {
    const char *name;
    struct phrase algorithm;
};

static bool by_subgroups(const struct selection *selection)
{
    enum family family = selection->shape.family;
    return !gathers_operands(selection) && family != FAMILY_SCAN &&
           !family_traits[family].in_blocks && !family_traits[family].out_blocks;
}

static struct phrase inside_node(const struct selection *selection)
{
    static const char *const ways[FAMILIES] = {
        [FAMILY_BARRIER] = "fan-in, then fan-out",
        [FAMILY_BROADCAST] = "fan-out",
        [FAMILY_REDUCE] = "fan-in",
        [FAMILY_ALLREDUCE] = "fan-in, then fan-out",
        [FAMILY_SCAN] = "a prefix in rounds over the whole node",
        [FAMILY_GATHER] = "the node's leader reads every slot",
        [FAMILY_SCATTER] = "every rank reads the slot of the node's leader",
        [FAMILY_ALLGATHER] = "the node's leader reads every slot, then fan-out",
        [FAMILY_ALLTOALL] = "the blocks for each node are put together, and handed out there",
        [FAMILY_REDUCE_SCATTER] = "fan-in, then every rank reads the slot of the node's leader",
    };
    if (selection->algorithm == ALGORITHM_DIRECT)
        return phrase_of("direct, through the senders' slots");
    if (gathers_operands(selection))
        return phrase_of("the node's leader reads every operand, to reduce them in rank order");
    return phrase_of("%s", ways[selection->shape.family]);
}

static struct phrase between_nodes(const struct selection *selection, bool is_top)
{
    struct phrase name = algorithm_text(selection);
    if (selection->algorithm == ALGORITHM_DIRECT)
        return phrase_of("direct, from rank to rank");
    if (gathers_operands(selection))
        return phrase_of("the operands are gathered among all the nodes, with radix %d",
                         selection->radix);
    if (!by_subgroups(selection))
        return phrase_of("%s among all the nodes", name.text);
    if (is_top || family_has_root(selection->shape.family))
        return phrase_of("%s among the leaders", name.text);
    return phrase_of("reduce to the leader, then broadcast, with radix %d", selection->radix);
}

/* From the inside out. */
static int list_levels(const struct selection *selection, struct level levels[MOST_LEVELS])
{
    const struct sbgp_tree *tree = selection->tree;
    const struct sbgp_group *top = &tree->groups[tree->top];
    int count = 0;
    for (int height = 1; height <= top->height; height++) {
        for (int index = tree->ranks; index < tree->group_count; index++) {
            const struct sbgp_group *group = &tree->groups[index];
            bool known = group->height != height || count == MOST_LEVELS;
            for (int i = 0; i < count && !known; i++)
                known = strcmp(levels[i].name, group->level) == 0;
            if (known)
                continue;
            bool inside = group->size <= sbgp_node(tree, tree->node_at[group->first])->size;
            levels[count++] = (struct level){
                group->level, inside ? inside_node(selection)
                                     : between_nodes(selection, !strcmp(group->level, top->level))};
        }
    }
    return count;
}

/* ---- Output ---- */

static struct phrase step_detail(const struct plan *plan, const struct step *step)
{
    return step_text(step, step->kind == STEP_REDUCE ? &plan->operands[step->first_operand] : NULL);
}

static const char *kernel_of(const struct explanation *call)
{
    bool reduces = family_traits[call->selection.shape.family].reduces;
    return reduces ? op_component(call->query->op, call->query->type) : NULL;
}

static void print_call(const struct subject *subject, const struct explanation *call,
                       const struct level *levels, int level_count)
{
    const struct plan *plan = &call->plan;
    printf("\nCall: ");
    query_print_call(call->query, stdout);
    printf("\n  algorithm  %s, chosen by %s\n", algorithm_text(&call->selection).text,
           rule_text(&call->selection, subject->settings->tuning).text);
    printf("  fragments  %s", number_text(call->fragments).text);
    if (call->fragments > 1)
        printf(", the first of %s", bytes_text(call->first.bytes).text);
    if (call->fragments > 1 && call->first.count < subject->topology->ranks)
        printf(" from each of %s", count_text((uint64_t)call->first.count, "block").text);
    if (kernel_of(call))
        printf("\n  kernel     %s", kernel_of(call));
    printf("\n%s", level_count ? "\nAt each level\n" : "");
    for (int i = 0; i < level_count; i++)
        printf("  %-10s %s\n", levels[i].name, levels[i].algorithm.text);

    printf("\nPlan of rank %d%s: %s, %s of scratch\n", call->rank,
           call->fragments > 1 ? " for the first fragment" : "",
           count_text((uint64_t)plan->step_count, "step").text,
           bytes_text(plan->scratch_bytes).text);
    for (int i = 0; i < min_int(plan->step_count, STEPS_SHOWN); i++)
        printf("  %3d  %-8s %s\n", i, step_name(plan->steps[i].kind),
               step_detail(plan, &plan->steps[i]).text);
    if (plan->step_count > STEPS_SHOWN)
        printf("  and %d more, which --json lists\n", plan->step_count - STEPS_SHOWN);
}

static void write_plan(const struct explanation *call, struct json *json)
{
    const struct plan *plan = &call->plan;
    json_object(json, "plan");
    json_count(json, "rank", (uint64_t)call->rank);
    json_count(json, "scratch_bytes", plan->scratch_bytes);
    json_array(json, "steps");
    json->one_line_from = json->depth + 1;
    for (int i = 0; i < plan->step_count; i++) {
        const struct step *step = &plan->steps[i];
        json_object(json, NULL);
        json_string(json, "kind", step_name(step->kind));
        if (step->kind == STEP_AWAIT || step->kind == STEP_SEND || step->kind == STEP_RECEIVE)
            json_count(json, "peer", (uint64_t)step->peer);
        json_count(json, "bytes", step->bytes);
        json_string(json, "text", step_detail(plan, step).text);
        json_end(json);
    }
    json->one_line_from = 0;
    json_end(json);
    json_end(json);
}

void describe_call(const struct subject *subject, const struct explanation *call, struct json *json)
{
    struct level levels[MOST_LEVELS];
    int level_count = list_levels(&call->selection, levels);
    if (!json) {
        print_call(subject, call, levels, level_count);
        return;
    }
    json_object(json, "call");
    json_string(json, "collective", strata_collective_name(call->query->collective));
    json_count(json, "bytes", call->selection.shape.bytes);
    json_string(json, "algorithm", algorithm_text(&call->selection).text);
    json_string(json, "chosen_by", rule_text(&call->selection, subject->settings->tuning).text);
    json_count(json, "fragments", call->fragments);
    json_string(json, "kernel", kernel_of(call));
    json_array(json, "levels");
    for (int i = 0; i < level_count; i++) {
        json_object(json, NULL);
        json_string(json, "name", levels[i].name);
        json_string(json, "algorithm", levels[i].algorithm.text);
        json_end(json);
    }
    json_end(json);
    write_plan(call, json);
    json_end(json);
}
