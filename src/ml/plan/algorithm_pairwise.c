/* `pairwise`: an alltoall with one message from each node to each other. A message has a row from
 * each rank of the sending node, with a piece for each receiving rank.
 *
 * The leaders send them while all fit a leader's slot. Otherwise the ranks of a node take turns as
 * its relay, one for each distance between nodes:
 *
 *     slot:  this rank's pieces, in tree order | a cell for each message that it receives
 */
#include "bcol/basesmuma/basesmuma.h"
#include "ml/plan/algorithms.h"
#include "ml/plan/compose.h"

static void between_leaders(const struct ptp_group *group, const struct ptp_blocks *outgoing,
                            struct span incoming, size_t largest)
{
    (void)largest;
    struct ptp_blocks answers = {incoming, outgoing->layout, outgoing->bytes};
    for (int turn = 1; turn < group->size; turn++) {
        ptp_receive_blocks(group, group->me - turn, &answers, group->me - turn, 1);
        ptp_send_blocks(group, group->me + turn, outgoing, group->me + turn, 1);
        if (turn % PTP_PEERS_AT_ONCE == 0)
            plan_wait(group->builder);
    }
    struct piece own = ptp_block(group, outgoing, group->me);
    plan_copy(group->builder, ptp_block(group, &answers, group->me).at, own.at, own.bytes);
    plan_wait(group->builder);
}

struct relay {
    struct composer *composer;
    struct builder *builder;
    struct span own; /* this rank's slot, or its stand-in on a node of one */
    size_t piece;
};

static size_t relay_pieces(const struct sbgp_tree *tree)
{
    size_t largest = (size_t)tree->largest_node;
    return (size_t)tree->ranks + ((size_t)tree->nodes + largest - 2) * largest;
}

static const struct sbgp_group *node_at_distance(const struct builder *builder, int distance)
{
    const struct sbgp_tree *tree = builder->tree;
    return sbgp_node(tree, wrap(tree->node_at[builder->position] + distance, tree->nodes));
}

static int relay_at(const struct sbgp_group *node, int distance)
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
    return piece_at(relay, relay_at(here, distance),
                    (size_t)tree->ranks + turn * (size_t)here->size * (size_t)tree->largest_node);
}

static void forward(const struct relay *relay, int distance)
{
    struct builder *builder = relay->builder;
    const struct sbgp_group *here = builder->node;
    const struct sbgp_group *ahead = node_at_distance(builder, distance);
    const struct sbgp_group *behind = node_at_distance(builder, -distance);
    size_t rows = (size_t)here->size;
    size_t row_bytes = (size_t)ahead->size * relay->piece;
    struct span message = plan_scratch(builder, rows * row_bytes);
    plan_receive(builder, rank_at(builder, relay_at(behind, distance)), cell(relay, distance),
                 (size_t)behind->size * rows * relay->piece);
    for (int row = 0; row < here->size; row++)
        plan_copy(builder, span_at(message, (size_t)row * row_bytes),
                  piece_at(relay, here->first + row, (size_t)ahead->first), row_bytes);
    plan_send(builder, rank_at(builder, relay_at(ahead, distance)), message, rows * row_bytes);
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

static void compose_relayed(struct composer *composer)
{
    struct builder *builder = &composer->builder;
    const struct sbgp_group *here = builder->node;
    size_t piece = composer->fragment->bytes;
    struct relay relay = {composer, builder,
                          leader_area(builder, relay_pieces(builder->tree) * piece), piece};
    pack_input(composer, relay.own);
    for (int i = 0; i < here->size; i++)
        plan_share(builder, rank_at(builder, here->first + i));
    meet_node(builder);

    int turn = 0;
    for (int distance = 1 + builder->position - here->first; distance < builder->tree->nodes;
         distance += here->size) {
        forward(&relay, distance);
        if (++turn % PTP_PEERS_AT_ONCE == 0)
            plan_wait(builder);
    }
    take_pieces(&relay, 0);
    plan_wait(builder);
    meet_node(builder);
    for (int distance = 1; distance < builder->tree->nodes; distance++)
        take_pieces(&relay, distance);
}

static bool relays(const struct selection *selection)
{
    size_t in_leader = block_needs(selection).slot;
    return relay_pieces(selection->tree) < in_leader &&
           selection->shape.bytes > selection->bank_bytes / in_leader;
}

/* The buffers must carry so much at a time that it sends fewer messages than `direct`. */
bool pairwise_pays_off(const struct selection *selection)
{
    size_t fragments = (size_t)selection->tree->largest_node;
    return selection->shape.bytes <= selection->piece_bytes * fragments;
}

struct needs pairwise_needs(const struct selection *selection)
{
    size_t pieces = relay_pieces(selection->tree);
    return relays(selection) ? (struct needs){.slot = pieces, .scratch = pieces}
                             : block_needs(selection);
}

void pairwise_plan(struct composer *composer)
{
    if (relays(composer->selection))
        compose_relayed(composer);
    else
        compose_alltoall(composer, between_leaders);
}
