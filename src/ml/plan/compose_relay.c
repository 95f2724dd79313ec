/* A pairwise alltoall that is too large for a leader's slot. The ranks of a node take turns to
 * speak for it, one for each distance round the circle of nodes, so that there is still one message
 * from each node to each other.
 *
 *     slot:  this rank's pieces, in tree order | a cell for each message that it receives
 *
 * A message has a row from each rank of the sending node, with a piece for each receiving rank. */
#include "bcol/basesmuma/basesmuma.h"
#include "bcol/ptpcoll/ptpcoll.h"
#include "ml/plan/compose.h"

struct relay {
    struct composer *composer;
    struct builder *builder;
    struct span own; /* this rank's slot, or its stand-in on a node of one */
    size_t piece;
};

size_t relay_pieces(const struct sbgp_tree *tree)
{
    size_t largest = (size_t)tree->largest_node;
    return (size_t)tree->ranks + ((size_t)tree->nodes + largest - 2) * largest;
}

static const struct sbgp_group *node_at_distance(const struct builder *builder, int distance)
{
    const struct sbgp_tree *tree = builder->tree;
    return sbgp_node(tree, wrap(tree->node_at[builder->position] + distance, tree->nodes));
}

static int speaker(const struct sbgp_group *node, int distance)
{
    return node->first + (distance - 1) % node->size;
}

static struct span piece_at(const struct relay *relay, int position, size_t index)
{
    const struct builder *builder = relay->builder;
    return span_at(position == builder->position ? relay->own
                                                 : span_slot(rank_at(builder, position)),
                   index * relay->piece);
}

/* Where the message from `distance` nodes behind arrives. */
static struct span cell(const struct relay *relay, int distance)
{
    const struct sbgp_tree *tree = relay->builder->tree;
    const struct sbgp_group *here = relay->builder->node;
    size_t turn = (size_t)((distance - 1) / here->size);
    return piece_at(relay, speaker(here, distance),
                    (size_t)tree->ranks + turn * (size_t)here->size * (size_t)tree->largest_node);
}

static void speak(const struct relay *relay, int distance)
{
    struct builder *builder = relay->builder;
    const struct sbgp_group *here = builder->node;
    const struct sbgp_group *ahead = node_at_distance(builder, distance);
    const struct sbgp_group *behind = node_at_distance(builder, -distance);
    size_t rows = (size_t)here->size;
    size_t row_bytes = (size_t)ahead->size * relay->piece;
    struct span message = plan_scratch(builder, rows * row_bytes);
    plan_receive(builder, rank_at(builder, speaker(behind, distance)), cell(relay, distance),
                 (size_t)behind->size * rows * relay->piece);
    for (int row = 0; row < here->size; row++)
        plan_copy(builder, span_at(message, (size_t)row * row_bytes),
                  piece_at(relay, here->first + row, (size_t)ahead->first), row_bytes);
    plan_send(builder, rank_at(builder, speaker(ahead, distance)), message, rows * row_bytes);
}

static void take_pieces(const struct relay *relay, int distance)
{
    struct builder *builder = relay->builder;
    const struct sbgp_group *here = builder->node;
    const struct sbgp_group *behind = node_at_distance(builder, -distance);
    for (int row = 0; row < behind->size; row++) {
        struct piece piece = output_from(relay->composer, rank_at(builder, behind->first + row));
        size_t index = (size_t)(row * here->size + builder->position - here->first);
        plan_copy(builder, piece.at,
                  distance ? span_at(cell(relay, distance), index * relay->piece)
                           : piece_at(relay, here->first + row, (size_t)builder->position),
                  piece.bytes);
    }
}

static void meet_node(struct builder *builder)
{
    if (builder->node->size > 1)
        sm_barrier(builder);
}

void compose_relayed_alltoall(struct composer *composer)
{
    struct builder *builder = &composer->builder;
    const struct sbgp_group *here = builder->node;
    size_t piece = composer->fragment->bytes;
    struct relay relay = {composer, builder,
                          leader_area(builder, relay_pieces(builder->tree) * piece), piece};
    pack_input(composer, relay.own);
    for (int mate = 0; mate < here->size; mate++)
        plan_share(builder, rank_at(builder, here->first + mate));
    meet_node(builder);

    int turn = 0;
    for (int distance = 1 + builder->position - here->first; distance < builder->tree->nodes;
         distance += here->size) {
        speak(&relay, distance);
        if (++turn % PTP_PEERS_AT_ONCE == 0)
            plan_wait(builder);
    }
    take_pieces(&relay, 0);
    plan_wait(builder);
    meet_node(builder);
    for (int distance = 1; distance < builder->tree->nodes; distance++)
        take_pieces(&relay, distance);
}
