/* Reductions in rank order: the operands travel to the leaders whole, and are reduced in one step.
 */
#include "bcol/basesmuma/basesmuma.h"
#include "ml/plan/compose.h"

static void reduce_first(struct composer *composer, struct span operands, int ranks, struct span to)
{
    struct builder *builder = &composer->builder;
    for (int rank = 0; rank < ranks; rank++)
        plan_operand(builder, span_at(operands, packed_start(&composer->layout,
                                                             builder->tree->position_of[rank])));
    plan_reduce(builder, to, composer->fragment->bytes);
}

static void deliver_prefixes(struct composer *composer, struct span operands)
{
    struct builder *builder = &composer->builder;
    const struct sbgp_group *node = builder->node;
    size_t bytes = composer->fragment->bytes;
    int own = !composer->shape->exclusive;
    if (node->size == 1) {
        reduce_first(composer, operands, builder->rank + own, span_out());
        return;
    }
    for (int i = 0; represents(builder, node) && i < node->size; i++)
        reduce_first(composer, operands, rank_at(builder, node->first + i) + own,
                     span_at(own_slot(builder), (size_t)i * bytes));
    struct span prefixes = sm_open_leader(builder);
    if (builder->rank + own > 0)
        plan_copy(builder, span_out(),
                  span_at(prefixes, (size_t)(builder->position - node->first) * bytes), bytes);
}

void compose_in_order(struct composer *composer, enum tree_kind kind)
{
    struct builder *builder = &composer->builder;
    enum family family = composer->shape->family;
    size_t bytes = composer->fragment->bytes;
    int ranks = builder->tree->ranks;
    bool leads = represents(builder, builder->node);
    struct ptp_blocks operands = {plan_scratch(builder, leads ? (size_t)ranks * bytes : 0),
                                  &composer->layout, 0};

    sm_gather(builder, (struct piece){span_in(), bytes}, operands.area, &composer->layout);
    if (leads) {
        struct ptp_group nodes = nodes_of(composer);
        if (family == FAMILY_REDUCE)
            ptp_gather(&nodes, kind, &operands);
        else
            ptp_allgather(&nodes, &operands, false);
    }
    if (family == FAMILY_SCAN) {
        deliver_prefixes(composer, operands.area);
    } else if (family == FAMILY_ALLREDUCE && builder->node->size > 1) {
        if (leads)
            reduce_first(composer, operands.area, ranks, own_slot(builder));
        plan_copy(builder, span_out(), sm_fan_out(builder, 0, bytes), bytes);
    } else if (family == FAMILY_ALLREDUCE || builder->position == builder->root) {
        reduce_first(composer, operands.area, ranks, span_out());
    }
}

struct needs in_order_needs(const struct selection *selection)
{
    bool scans = selection->shape.family == FAMILY_SCAN;
    return (struct needs){.slot = scans ? (size_t)selection->tree->largest_node : 1,
                          .scratch = (size_t)selection->tree->ranks};
}
