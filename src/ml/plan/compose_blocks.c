/* Collectives with a block for each rank. Between leaders the blocks travel packed in tree order,
 * so that a node's are one message; they are put in rank order once, at the caller's buffer. */
#include "bcol/basesmuma/basesmuma.h"
#include "ml/plan/compose.h"

static size_t packed_total(const struct composer *composer)
{
    return packed_start(&composer->layout, composer->builder.tree->ranks);
}

static struct span place_of(const struct composer *composer, struct span area, int position)
{
    return span_at(area, packed_start(&composer->layout, position));
}

/* Takes this rank's own piece out of what its leader has packed. */
static void take_own_piece(struct composer *composer, struct span area)
{
    struct builder *builder = &composer->builder;
    struct piece own = output_from(composer, builder->rank);
    if (builder->node->size > 1)
        area = sm_open_leader(builder);
    /* A scatter in place leaves the root's block in its input, which may be read-only. A copy onto
     * itself is skipped. */
    bool is_root = builder->position == builder->root;
    plan_copy(builder, own.at,
              is_root ? input_for(composer, builder->rank).at
                      : place_of(composer, area, builder->position),
              own.bytes);
}

static struct ptp_blocks leader_blocks(struct composer *composer)
{
    return (struct ptp_blocks){leader_area(&composer->builder, packed_total(composer)),
                               &composer->layout, 0};
}

void compose_gather(struct composer *composer)
{
    struct builder *builder = &composer->builder;
    struct ptp_blocks blocks = leader_blocks(composer);
    sm_gather(builder, input_for(composer, composer->shape->root), blocks.area, &composer->layout);
    if (represents(builder, builder->node)) {
        struct ptp_group nodes = nodes_of(composer);
        ptp_gather(&nodes, TREE_KNOMIAL, &blocks);
    }
    if (builder->position == builder->root)
        unpack_output(composer, blocks.area, &composer->layout);
}

void compose_scatter(struct composer *composer)
{
    struct builder *builder = &composer->builder;
    struct ptp_blocks blocks = leader_blocks(composer);
    if (builder->position == builder->root)
        pack_input(composer, blocks.area);
    if (represents(builder, builder->node)) {
        struct ptp_group nodes = nodes_of(composer);
        ptp_scatter(&nodes, TREE_KNOMIAL, &blocks);
    }
    take_own_piece(composer, blocks.area);
}

void compose_allgather(struct composer *composer, allgather_phase *across)
{
    struct builder *builder = &composer->builder;
    struct ptp_blocks blocks = leader_blocks(composer);
    sm_gather(builder, input_for(composer, builder->rank), blocks.area, &composer->layout);
    if (represents(builder, builder->node)) {
        struct ptp_group nodes = nodes_of(composer);
        across(&nodes, &blocks);
    }
    if (builder->node->size > 1)
        blocks.area = sm_fan_out(builder, 0, packed_total(composer));
    unpack_output(composer, blocks.area, &composer->layout);
}

void compose_reduce_scatter(struct composer *composer)
{
    struct builder *builder = &composer->builder;
    struct ptp_blocks blocks = leader_blocks(composer);
    pack_input(composer, blocks.area);
    if (builder->node->size > 1)
        sm_reduce(builder, blocks.area, blocks.area, packed_total(composer));
    if (represents(builder, builder->node)) {
        struct ptp_group nodes = nodes_of(composer);
        ptp_reduce_scatter(&nodes, blocks.area, &blocks);
    }
    take_own_piece(composer, blocks.area);
}

/* The message for a node holds a row from each rank here, with a piece for each rank there. */
static void assemble_messages(struct composer *composer, const struct ptp_blocks *outgoing)
{
    struct builder *builder = &composer->builder;
    const struct sbgp_group *here = builder->node;
    for (int row = 0; row < here->size; row++) {
        bool own = here->first + row == builder->position;
        struct span offer = sm_take_offer(builder, here->first + row);
        for (int index = 0; index < builder->tree->nodes; index++) {
            const struct sbgp_group *there = sbgp_node(builder->tree, index);
            size_t row_bytes = (size_t)there->size * composer->fragment->bytes;
            struct span to = span_at(outgoing->area, packed_start(outgoing->layout, there->first) +
                                                         (size_t)row * row_bytes);
            if (own)
                pack_range(composer, to, there->first, there->size);
            else
                plan_copy(builder, to, place_of(composer, offer, there->first), row_bytes);
        }
    }
}

void compose_alltoall(struct composer *composer, alltoall_phase *across)
{
    struct builder *builder = &composer->builder;
    const struct sbgp_group *node = builder->node;
    size_t piece = composer->fragment->bytes;
    size_t largest = (size_t)builder->tree->largest_node;
    /* What arrives has a row from each rank of the team, with a piece for each rank here. */
    struct packed_layout rows = {(size_t)node->size * piece, 0, builder->tree->ranks, NULL};
    size_t total = packed_start(&rows, rows.count);
    struct span incoming = leader_area(builder, total);

    if (represents(builder, node)) {
        struct ptp_group nodes = nodes_of(composer);
        struct ptp_blocks outgoing = {plan_scratch(builder, total), &rows, 0};
        assemble_messages(composer, &outgoing);
        across(&nodes, &outgoing, incoming, largest * largest * piece);
    } else {
        pack_input(composer, own_slot(builder));
        sm_offer_to_leader(builder);
    }
    if (node->size > 1)
        incoming = sm_open_leader(builder);
    unpack_output(composer, span_at(incoming, (size_t)(builder->position - node->first) * piece),
                  &rows);
}

struct needs block_needs(const struct selection *selection)
{
    const struct sbgp_tree *tree = selection->tree;
    size_t node = (size_t)tree->largest_node;
    if (selection->shape.family == FAMILY_ALLTOALL)
        return (struct needs){.slot = node * (size_t)tree->ranks,
                              .scratch = node * node * (size_t)tree->nodes};
    return (struct needs){.slot = 1, .scratch = 1, .packs = true, .flat = selection->shape.ordered};
}
