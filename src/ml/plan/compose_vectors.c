/* Collectives on one vector: up the levels, across the top, and down. A leader talks to the
 * network from the slot that its node reduced into; a rank alone on its node, from the caller's
 * own buffers. */
#include "bcol/basesmuma/basesmuma.h"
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

static void compose_broadcast(struct composer *composer, const struct vector_phases *phases)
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
        phases->broadcast(&ascent.groups[--ascent.count],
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

static void compose_reduce(struct composer *composer, const struct vector_phases *phases)
{
    struct builder *builder = &composer->builder;
    size_t bytes = composer->fragment->bytes;
    struct span partial =
        builder->position == builder->root ? span_out() : leader_area(builder, bytes);
    struct span operand = reduce_node(builder, partial, bytes);
    struct ascent ascent;
    find_ascent(composer, &ascent);
    for (int level = 0; level < ascent.count; level++, operand = partial)
        phases->reduce(&ascent.groups[level], operand, partial, bytes);
}

/* A barrier is an allreduce of nothing. */
static void compose_allreduce(struct composer *composer, const struct vector_phases *phases)
{
    struct builder *builder = &composer->builder;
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
        phases->reduce(&ascent.groups[level], operand, partial, bytes);
    if (ascent.reaches_top)
        phases->allreduce(&ascent.groups[below_top], operand, partial, bytes);
    while (below_top > 0)
        phases->broadcast(&ascent.groups[--below_top], partial, bytes);
    if (!alone)
        plan_copy(builder, span_out(), sm_fan_out(builder, 0, bytes), bytes);
}

/* The node's highest rank holds its total, so it is the one that talks to other nodes. The nodes
 * are in rank order here, which makes that rank's number follow from the node's positions. */
static int highest_position(const struct builder *builder, const struct sbgp_group *node)
{
    return builder->tree->position_of[node->first + node->size - 1];
}

static void compose_scan(struct composer *composer)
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
        nodes.leader = highest_position;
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

void compose_vector(struct composer *composer, const struct vector_phases *phases)
{
    switch (composer->shape->family) {
    case FAMILY_BROADCAST: compose_broadcast(composer, phases); break;
    case FAMILY_REDUCE: compose_reduce(composer, phases); break;
    case FAMILY_SCAN: compose_scan(composer); break;
    default: compose_allreduce(composer, phases);
    }
}

struct needs vector_needs(const struct selection *selection)
{
    const struct sbgp_tree *tree = selection->tree;
    enum family family = selection->shape.family;
    if (family == FAMILY_SCAN)
        return (struct needs){
            .slot = (size_t)sm_scan_copies(tree->largest_node) + 1, .scratch = 1, .aligns = true};
    return (struct needs){
        .slot = 1, .scratch = 1, .doubles_small = family == FAMILY_ALLREDUCE && tree->nodes == 1};
}
