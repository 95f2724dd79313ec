/* Collectives with a block for each rank. Between leaders the blocks travel lined up in tree order,
 * so that a node's are one message; they are put in rank order once, at the caller's buffer. */
#include "bcol/basesmuma/basesmuma.h"
#include "bcol/ptpcoll/ptpcoll.h"
#include "ml/plan/compose.h"

static size_t lineup_total(const struct composer *composer)
{
    return lineup_start(&composer->lineup, composer->builder.tree->ranks);
}

static struct span place_of(const struct composer *composer, struct span area, int position)
{
    return span_at(area, lineup_start(&composer->lineup, position));
}

/* Lines up the input for `count` positions from `first`, starting at `area`. */
static void pack_range(struct composer *composer, struct span area, int first, int count)
{
    size_t skipped = lineup_start(&composer->lineup, first);
    for (int position = first; position < first + count; position++) {
        struct piece piece = input_for(composer, rank_at(&composer->builder, position));
        plan_copy(&composer->builder,
                  span_at(area, lineup_start(&composer->lineup, position) - skipped), piece.at,
                  piece.bytes);
    }
}

void pack_input(struct composer *composer, struct span area)
{
    pack_range(composer, area, composer->fragment->first, composer->fragment->count);
}

static void unpack(struct composer *composer, struct span area, const struct lineup *lineup)
{
    for (int position = lineup->first; position < lineup->first + lineup->count; position++) {
        struct piece piece = output_from(composer, rank_at(&composer->builder, position));
        plan_copy(&composer->builder, piece.at, span_at(area, lineup_start(lineup, position)),
                  piece.bytes);
    }
}

/* Takes this rank's own piece out of what its leader has lined up. */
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

static struct ptp_group nodes_of(struct composer *composer)
{
    return ptp_nodes(&composer->builder, composer->selection->radix);
}

static struct ptp_blocks leader_blocks(struct composer *composer)
{
    return (struct ptp_blocks){leader_area(&composer->builder, lineup_total(composer)),
                               &composer->lineup, 0};
}

void compose_gather(struct composer *composer)
{
    struct builder *builder = &composer->builder;
    struct ptp_blocks blocks = leader_blocks(composer);
    sm_gather(builder, input_for(composer, composer->shape->root), blocks.area, &composer->lineup);
    if (represents(builder, builder->node)) {
        struct ptp_group nodes = nodes_of(composer);
        ptp_gather(&nodes, TREE_KNOMIAL, &blocks);
    }
    if (builder->position == builder->root)
        unpack(composer, blocks.area, &composer->lineup);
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

static struct piece locate_in_output(const struct ptp_group *nodes, int member,
                                     const void *composer)
{
    return output_from(composer, ptp_rank(nodes, member));
}

static struct piece locate_in_area(const struct ptp_group *nodes, int member, const void *blocks)
{
    return ptp_block(nodes, blocks, member);
}

void compose_allgather(struct composer *composer)
{
    struct builder *builder = &composer->builder;
    struct piece own = input_for(composer, builder->rank);
    struct ptp_group nodes = nodes_of(composer);
    if (rings_user_buffers(composer->selection)) {
        plan_copy(builder, output_from(composer, builder->rank).at, own.at, own.bytes);
        ptp_allgather_ring(&nodes, locate_in_output, composer);
        return;
    }
    struct ptp_blocks blocks = leader_blocks(composer);
    sm_gather(builder, own, blocks.area, &composer->lineup);
    if (represents(builder, builder->node)) {
        if (composer->selection->algorithm == ALGORITHM_RING)
            ptp_allgather_ring(&nodes, locate_in_area, &blocks);
        else
            ptp_allgather(&nodes, &blocks, false);
    }
    if (builder->node->size > 1)
        blocks.area = sm_fan_out(builder, 0, lineup_total(composer));
    unpack(composer, blocks.area, &composer->lineup);
}

void compose_reduce_scatter(struct composer *composer)
{
    struct builder *builder = &composer->builder;
    struct ptp_blocks blocks = leader_blocks(composer);
    pack_input(composer, blocks.area);
    if (builder->node->size > 1)
        sm_reduce(builder, blocks.area, blocks.area, lineup_total(composer));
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
            struct span to = span_at(outgoing->area, lineup_start(outgoing->lineup, there->first) +
                                                         (size_t)row * row_bytes);
            if (own)
                pack_range(composer, to, there->first, there->size);
            else
                plan_copy(builder, to, place_of(composer, offer, there->first), row_bytes);
        }
    }
}

void compose_alltoall(struct composer *composer)
{
    struct builder *builder = &composer->builder;
    const struct sbgp_group *node = builder->node;
    size_t piece = composer->fragment->bytes;
    size_t largest = (size_t)builder->tree->largest_node;
    /* What arrives has a row from each rank of the team, with a piece for each rank here. */
    struct lineup rows = {(size_t)node->size * piece, 0, builder->tree->ranks, NULL};
    size_t total = lineup_start(&rows, rows.count);
    struct span incoming = leader_area(builder, total);

    if (represents(builder, node)) {
        struct ptp_group nodes = nodes_of(composer);
        struct ptp_blocks outgoing = {plan_scratch(builder, total), &rows, 0};
        assemble_messages(composer, &outgoing);
        if (composer->selection->algorithm == ALGORITHM_BRUCK)
            ptp_alltoall_bruck(&nodes, &outgoing, incoming, largest * largest * piece);
        else
            ptp_alltoall_pairwise(&nodes, &outgoing, incoming);
    } else {
        pack_input(composer, own_slot(builder));
        sm_offer_to_leader(builder);
    }
    if (node->size > 1)
        incoming = sm_open_leader(builder);
    unpack(composer, span_at(incoming, (size_t)(builder->position - node->first) * piece), &rows);
}
