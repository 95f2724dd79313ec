/* `bruck`: an alltoall in a few rounds, in which the nodes' leaders forward each other's blocks. */
#include "ml/plan/algorithms.h"
#include "ml/plan/compose.h"

/* Blocks wait in cells, numbered by the distance from their sender to their receiver. */
struct cells {
    struct span at;
    size_t bytes;
};

/* Copies between a message and the cells whose number has `digit` at `weight`; returns the bytes.
 */
static size_t copy_cells(const struct ptp_group *group, struct cells cells, int weight, int digit,
                         struct span message, bool packing)
{
    size_t used = 0;
    for (int first = digit * weight; first < group->size; first += weight * group->radix) {
        size_t bytes = (size_t)min_int(weight, group->size - first) * cells.bytes;
        struct span run = span_at(cells.at, (size_t)first * cells.bytes);
        struct span packed = span_at(message, used);
        plan_copy(group->builder, packing ? packed : run, packing ? run : packed, bytes);
        used += bytes;
    }
    return used;
}

static void bruck_round(const struct ptp_group *group, struct cells cells, int weight)
{
    struct builder *builder = group->builder;
    size_t scratch_before = builder->scratch_used;
    struct span sent = plan_scratch(builder, (size_t)group->size * cells.bytes);
    struct span received = plan_scratch(builder, (size_t)group->size * cells.bytes);
    int digits = min_int(group->radix, (group->size - 1) / weight + 1);
    size_t used = 0;
    for (int digit = 1; digit < digits; digit++) {
        size_t bytes = copy_cells(group, cells, weight, digit, span_at(sent, used), true);
        plan_receive(builder, ptp_rank(group, group->me - digit * weight), span_at(received, used),
                     bytes);
        plan_send(builder, ptp_rank(group, group->me + digit * weight), span_at(sent, used), bytes);
        used += bytes;
    }
    plan_wait(builder);
    for (int digit = 1; digit < digits; digit++)
        received = span_at(received, copy_cells(group, cells, weight, digit, received, false));
    builder->scratch_used = scratch_before;
}

static void between_leaders(const struct ptp_group *group, const struct ptp_blocks *outgoing,
                            struct span incoming, size_t largest)
{
    struct builder *builder = group->builder;
    struct ptp_blocks answers = {incoming, outgoing->layout, outgoing->bytes};
    struct cells cells = {plan_scratch(builder, (size_t)group->size * largest), largest};
    for (int distance = 0; distance < group->size; distance++) {
        struct piece block = ptp_block(group, outgoing, group->me + distance);
        plan_copy(builder, span_at(cells.at, (size_t)distance * largest), block.at, block.bytes);
    }
    for (int weight = 1; weight < group->size; weight *= group->radix)
        bruck_round(group, cells, weight);
    for (int distance = 0; distance < group->size; distance++) {
        struct piece block = ptp_block(group, &answers, group->me - distance);
        plan_copy(builder, block.at, span_at(cells.at, (size_t)distance * largest), block.bytes);
    }
}

/* All the fragments together must send less than one message to each node. */
bool bruck_pays_off(const struct selection *selection)
{
    size_t fragments = (size_t)max_int(selection->tree->nodes / 16, 1);
    return selection->shape.bytes <= selection->piece_bytes * fragments;
}

struct needs bruck_needs(const struct selection *selection) { return block_needs(selection); }

void bruck_plan(struct composer *composer) { compose_alltoall(composer, between_leaders); }
