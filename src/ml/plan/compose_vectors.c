/* Collectives on one vector: up the levels, across the top, and down. A leader talks to the
 * network from the slot that its node reduced into; a rank alone on its node, from the caller's
 * own buffers. */
#include "bcol/basesmuma/basesmuma.h"
#include "bcol/ptpcoll/ptpcoll.h"
#include "ml/plan/compose.h"

/* The subgroups above the node in which this rank acts, from the lowest. */
struct ascent {
    int count;
    bool reaches_top;
    struct ptp_group groups[SBGP_MAX_HEIGHT];
};

static void find_ascent(struct composer *composer, struct ascent *ascent)
{
    struct builder *builder = &composer->builder;
    const struct sbgp_group *group = builder->node;
    ascent->count = 0;
    while (group->parent >= 0 && represents(builder, group)) {
        group = &builder->tree->groups[group->parent];
        ascent->groups[ascent->count++] = ptp_children(builder, group, composer->selection->radix);
    }
    ascent->reaches_top = group->parent < 0;
}

static enum tree_kind tree_of(enum algorithm algorithm)
{
    bool nary = algorithm == ALGORITHM_NARY || algorithm == ALGORITHM_NARY_SCATTER_KNOMIAL_GATHER;
    return nary ? TREE_NARY : TREE_KNOMIAL;
}

static void broadcast_across(struct ptp_group group, enum algorithm algorithm, struct span data,
                             size_t bytes)
{
    struct ptp_blocks shares = {.area = data, .bytes = bytes};
    struct ptp_group scattering = group;
    switch (algorithm) {
    case ALGORITHM_BINOMIAL_SCATTER_ALLGATHER:
    case ALGORITHM_NARY_SCATTER_KNOMIAL_GATHER:
    case ALGORITHM_REDUCE_SCATTER_ALLGATHER:
        if (tree_of(algorithm) == TREE_KNOMIAL)
            scattering.radix = 2;
        ptp_scatter(&scattering, tree_of(algorithm), &shares);
        ptp_allgather(&group, &shares, true);
        break;
    default: ptp_broadcast(&group, tree_of(algorithm), data, bytes);
    }
}

static void reduce_across(struct ptp_group group, enum algorithm algorithm, struct span in,
                          struct span out, size_t bytes)
{
    struct ptp_blocks shares = {.area = out, .bytes = bytes};
    if (algorithm == ALGORITHM_REDUCE_SCATTER_GATHER ||
        algorithm == ALGORITHM_REDUCE_SCATTER_ALLGATHER) {
        ptp_reduce_scatter(&group, in, &shares);
        ptp_gather(&group, TREE_KNOMIAL, &shares);
    } else {
        ptp_reduce(&group, tree_of(algorithm), in, out, bytes);
    }
}

static void allreduce_across(struct ptp_group group, enum algorithm algorithm, struct span in,
                             struct span out, size_t bytes)
{
    struct ptp_blocks shares = {.area = out, .bytes = bytes};
    if (algorithm == ALGORITHM_REDUCE_SCATTER_ALLGATHER) {
        ptp_reduce_scatter(&group, in, &shares);
        ptp_allgather(&group, &shares, false);
    } else {
        ptp_allreduce(&group, in, out, bytes);
    }
}

void compose_broadcast(struct composer *composer)
{
    struct builder *builder = &composer->builder;
    size_t bytes = composer->fragment->bytes;
    bool is_root = builder->position == builder->root;
    bool alone = builder->node->size == 1;
    struct ascent ascent;
    find_ascent(composer, &ascent);

    if (is_root && !alone) {
        plan_copy(builder, own_slot(builder), span_out(), bytes);
        sm_fan_out(builder, 0, bytes);
    }
    while (ascent.count > 0)
        broadcast_across(ascent.groups[--ascent.count], composer->selection->algorithm,
                         is_root || alone ? span_out() : own_slot(builder), bytes);
    if (!is_root && !alone)
        plan_copy(builder, span_out(), sm_fan_out(builder, 0, bytes), bytes);
}

/* Reduces the node into `partial`, and returns where its leader then has the node's operand. */
static struct span reduce_node(struct builder *builder, struct span partial, size_t bytes)
{
    if (builder->node->size == 1)
        return span_in();
    sm_reduce(builder, span_in(), partial, bytes);
    return partial;
}

void compose_reduce(struct composer *composer)
{
    struct builder *builder = &composer->builder;
    size_t bytes = composer->fragment->bytes;
    struct span partial =
        builder->position == builder->root ? span_out() : leader_area(builder, bytes);
    struct span operand = reduce_node(builder, partial, bytes);
    struct ascent ascent;
    find_ascent(composer, &ascent);
    for (int level = 0; level < ascent.count; level++, operand = partial)
        reduce_across(ascent.groups[level], composer->selection->algorithm, operand, partial,
                      bytes);
}

/* A barrier is an allreduce of nothing. */
void compose_allreduce(struct composer *composer)
{
    struct builder *builder = &composer->builder;
    enum algorithm algorithm = composer->selection->algorithm;
    size_t bytes = composer->fragment->bytes;
    if (builder->tree->nodes == 1) {
        sm_allreduce(builder, bytes);
        return;
    }
    bool alone = builder->node->size == 1;
    struct span partial = alone ? span_out() : own_slot(builder);
    struct span operand = reduce_node(builder, partial, bytes);
    struct ascent ascent;
    find_ascent(composer, &ascent);

    int below_top = ascent.reaches_top ? ascent.count - 1 : ascent.count;
    for (int level = 0; level < below_top; level++, operand = partial)
        reduce_across(ascent.groups[level], algorithm, operand, partial, bytes);
    if (ascent.reaches_top)
        allreduce_across(ascent.groups[below_top], algorithm, operand, partial, bytes);
    while (below_top > 0)
        broadcast_across(ascent.groups[--below_top], algorithm, partial, bytes);
    if (!alone)
        plan_copy(builder, span_out(), sm_fan_out(builder, 0, bytes), bytes);
}

/* The node's highest rank holds its total, so it is the one that talks to other nodes. The nodes
 * are in rank order here, which makes that rank's number follow from the node's positions. */
static int highest_position(const struct builder *builder, const struct sbgp_group *node)
{
    return builder->tree->position_of[node->first + node->size - 1];
}

void compose_scan(struct composer *composer)
{
    struct builder *builder = &composer->builder;
    size_t bytes = composer->fragment->bytes;
    size_t offset = (size_t)sm_scan_copies(builder->node->size) * sm_aligned(bytes);
    struct span in_node = plan_scratch(builder, bytes);
    bool follows_in_node = sm_exscan(builder, in_node, bytes);
    struct span before_node = span_at(leader_area(builder, bytes), offset);

    builder->root = highest_position(builder, builder->node);
    if (builder->tree->nodes > 1 && builder->position == builder->root) {
        struct ptp_group nodes = ptp_nodes(builder, 2);
        struct span total = plan_scratch(builder, bytes);
        nodes.speaker = highest_position;
        if (follows_in_node)
            plan_operand(builder, in_node);
        plan_operand(builder, span_in());
        plan_reduce(builder, total, bytes);
        ptp_exscan(&nodes, total, before_node, bytes);
    }
    if (builder->node->first > 0)
        plan_operand(builder,
                     builder->node->size > 1 ? sm_fan_out(builder, offset, bytes) : before_node);
    if (follows_in_node)
        plan_operand(builder, in_node);
    if (!composer->shape->exclusive)
        plan_operand(builder, span_in());
    plan_reduce(builder, span_out(), bytes);
}

/* ---- In rank order: operands travel to the leaders whole, and are reduced in one step ---- */

static void reduce_first(struct composer *composer, struct span operands, int ranks, struct span to)
{
    struct builder *builder = &composer->builder;
    for (int rank = 0; rank < ranks; rank++)
        plan_operand(builder, span_at(operands, lineup_start(&composer->lineup,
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

void compose_in_order(struct composer *composer)
{
    struct builder *builder = &composer->builder;
    enum family family = composer->shape->family;
    size_t bytes = composer->fragment->bytes;
    int ranks = builder->tree->ranks;
    bool leads = represents(builder, builder->node);
    struct ptp_blocks operands = {plan_scratch(builder, leads ? (size_t)ranks * bytes : 0),
                                  &composer->lineup, 0};

    sm_gather(builder, (struct piece){span_in(), bytes}, operands.area, &composer->lineup);
    if (leads) {
        struct ptp_group nodes = ptp_nodes(builder, composer->selection->radix);
        if (family == FAMILY_REDUCE)
            ptp_gather(&nodes, tree_of(composer->selection->algorithm), &operands);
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
