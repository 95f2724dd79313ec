/* `direct`: every collective in one round, straight from rank to rank: through the sender's slot
 * inside a node, and between the callers' own buffers outside it. A reduction takes its operands in
 * rank order. This is the fastest way for a few ranks, and for large blocks that differ by peer. */
#include "bcol/basesmuma/basesmuma.h"
#include "ml/plan/algorithms.h"

enum {
    STAGE_READY = 1,
    /* On a larger node too many ranks would poll each flag, so the subgroups pass the signal on. */
    MOST_POLLERS = 8
};

struct direct {
    struct composer *composer;
    struct builder *builder;
    const struct family_traits *traits;
    struct span scratch; /* a piece for each rank on another node */
};

static bool connects(const struct direct *direct, int sender, int receiver)
{
    const struct shape *shape = direct->composer->shape;
    if (shape->family == FAMILY_SCAN)
        return sender < receiver || (sender == receiver && !shape->exclusive);
    if (shape->family == FAMILY_BROADCAST && receiver == shape->root)
        return false;
    return (!direct->traits->from_root || sender == shape->root) &&
           (!direct->traits->to_root || receiver == shape->root);
}

static bool is_barrier(const struct direct *direct)
{
    return direct->composer->shape->family == FAMILY_BARRIER;
}

static bool sends_to(const struct direct *direct, int peer)
{
    return connects(direct, direct->builder->rank, peer) &&
           (is_barrier(direct) || input_for(direct->composer, peer).bytes);
}

static bool receives_from(const struct direct *direct, int peer)
{
    return connects(direct, peer, direct->builder->rank) &&
           (is_barrier(direct) || output_from(direct->composer, peer).bytes);
}

static bool is_local(const struct direct *direct, int peer)
{
    return sbgp_holds(direct->builder->node, direct->builder->tree->position_of[peer]);
}

/* Where a sender's slot holds what is meant for a receiver on its node. */
static struct span slot_piece(const struct direct *direct, int sender, int receiver)
{
    const struct builder *builder = direct->builder;
    int distance = builder->tree->position_of[receiver] - builder->tree->position_of[sender];
    size_t index = direct->traits->in_blocks ? (size_t)wrap(distance, builder->node->size) - 1 : 0;
    return span_at(span_slot(sender), index * direct->composer->fragment->bytes);
}

static struct span scratch_piece(const struct direct *direct, int peer)
{
    const struct sbgp_group *node = direct->builder->node;
    int position = direct->builder->tree->position_of[peer];
    size_t index = (size_t)(position < node->first ? position : position - node->size);
    return span_at(direct->scratch, index * direct->composer->fragment->bytes);
}

static int local_peer(const struct builder *builder, int distance)
{
    const struct sbgp_group *node = builder->node;
    return rank_at(builder,
                   node->first + wrap(builder->position - node->first + distance, node->size));
}

static bool polls_flags(const struct direct *direct)
{
    return direct->traits->to_root || direct->builder->node->size <= MOST_POLLERS + 1;
}

static void publish_to_node(struct direct *direct)
{
    struct builder *builder = direct->builder;
    bool written = false;
    for (int distance = 1; distance < builder->node->size; distance++) {
        int peer = local_peer(builder, distance);
        if (!sends_to(direct, peer))
            continue;
        struct piece piece = input_for(direct->composer, peer);
        if (direct->traits->in_blocks || !written)
            plan_copy(builder, slot_piece(direct, builder->rank, peer), piece.at, piece.bytes);
        plan_share(builder, peer);
        written = true;
    }
    if (polls_flags(direct))
        plan_publish(builder, STAGE_READY);
    else if (!direct->traits->from_root)
        sm_barrier(builder);
    else if (sbgp_holds(builder->node, builder->root))
        sm_open_leader(builder);
}

static struct span await_piece(struct direct *direct, int peer)
{
    if (polls_flags(direct))
        plan_await(direct->builder, peer, STAGE_READY);
    return slot_piece(direct, peer, direct->builder->rank);
}

/* An alltoall in place overwrites blocks that are still to be sent. */
static bool sends_copies(const struct direct *direct)
{
    const struct shape *shape = direct->composer->shape;
    return shape->family == FAMILY_ALLTOALL && shape->in_place;
}

static void start_transfers(struct direct *direct)
{
    struct builder *builder = direct->builder;
    int ranks = builder->tree->ranks;
    for (int peer = 0; sends_copies(direct) && peer < ranks; peer++) {
        struct piece piece = input_for(direct->composer, peer);
        if (!is_local(direct, peer))
            plan_copy(builder, scratch_piece(direct, peer), piece.at, piece.bytes);
    }
    for (int turn = 1; turn < ranks; turn++) {
        int sender = wrap(builder->rank - turn, ranks);
        int receiver = wrap(builder->rank + turn, ranks);
        if (!is_local(direct, sender) && receives_from(direct, sender)) {
            struct piece piece = output_from(direct->composer, sender);
            plan_receive(builder, sender,
                         direct->traits->reduces ? scratch_piece(direct, sender) : piece.at,
                         piece.bytes);
        }
        if (!is_local(direct, receiver) && sends_to(direct, receiver)) {
            struct piece piece = input_for(direct->composer, receiver);
            plan_send(builder, receiver,
                      sends_copies(direct) ? scratch_piece(direct, receiver) : piece.at,
                      piece.bytes);
        }
        if (turn % PTP_PEERS_AT_ONCE == 0)
            plan_wait(builder);
    }
}

static void copy_from_node(struct direct *direct)
{
    struct builder *builder = direct->builder;
    if (receives_from(direct, builder->rank)) {
        struct piece own = input_for(direct->composer, builder->rank);
        plan_copy(builder, output_from(direct->composer, builder->rank).at, own.at, own.bytes);
    }
    for (int distance = 1; distance < builder->node->size; distance++) {
        int peer = local_peer(builder, -distance);
        if (receives_from(direct, peer)) {
            struct piece piece = output_from(direct->composer, peer);
            plan_copy(builder, piece.at, await_piece(direct, peer), piece.bytes);
        }
    }
}

static void reduce_arrivals(struct direct *direct)
{
    struct builder *builder = direct->builder;
    for (int peer = 0; peer < builder->tree->ranks; peer++) {
        if (!receives_from(direct, peer))
            continue;
        if (peer == builder->rank)
            plan_operand(builder, input_for(direct->composer, peer).at);
        else if (is_local(direct, peer))
            plan_operand(builder, await_piece(direct, peer));
        else
            plan_operand(builder, scratch_piece(direct, peer));
    }
    plan_wait(builder);
    plan_reduce(builder, span_out(), output_from(direct->composer, builder->rank).bytes);
}

struct needs direct_needs(const struct selection *selection)
{
    const struct sbgp_tree *tree = selection->tree;
    enum family family = selection->shape.family;
    bool buffers = tree->nodes > 1 && (family_traits[family].reduces || family == FAMILY_ALLTOALL);
    return (struct needs){
        .slot = family_traits[family].in_blocks ? (size_t)max_int(tree->largest_node - 1, 1) : 1,
        .scratch = buffers ? (size_t)tree->ranks - 1 : 1};
}

void direct_plan(struct composer *composer)
{
    struct builder *builder = &composer->builder;
    struct direct direct = {composer, builder, &family_traits[composer->shape->family], {0}};
    size_t remote = (size_t)(builder->tree->ranks - builder->node->size);
    if (direct.traits->reduces || sends_copies(&direct))
        direct.scratch = plan_scratch(builder, remote * composer->fragment->bytes);

    publish_to_node(&direct);
    if (remote)
        start_transfers(&direct);
    if (direct.traits->reduces)
        reduce_arrivals(&direct);
    else
        copy_from_node(&direct);
}
