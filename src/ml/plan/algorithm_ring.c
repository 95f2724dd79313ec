/* `ring`: an allgather in which blocks pass from neighbour to neighbour. Where every rank is alone
 * on its node, they go straight between the callers' buffers. */
#include "ml/plan/algorithms.h"
#include "ml/plan/compose.h"

typedef struct piece locate_fn(const struct ptp_group *nodes, int member, const void *context);

static void pass_round(const struct ptp_group *nodes, locate_fn *locate, const void *context)
{
    struct builder *builder = nodes->builder;
    for (int turn = 0; turn < nodes->size - 1; turn++) {
        struct piece incoming = locate(nodes, wrap(nodes->me - turn - 1, nodes->size), context);
        struct piece outgoing = locate(nodes, wrap(nodes->me - turn, nodes->size), context);
        if (incoming.bytes)
            plan_receive(builder, ptp_rank(nodes, nodes->me - 1), incoming.at, incoming.bytes);
        if (outgoing.bytes)
            plan_send(builder, ptp_rank(nodes, nodes->me + 1), outgoing.at, outgoing.bytes);
        plan_wait(builder);
    }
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

static void between_leaders(const struct ptp_group *nodes, const struct ptp_blocks *blocks)
{
    pass_round(nodes, locate_in_area, blocks);
}

struct needs ring_needs(const struct selection *selection)
{
    return selection->tree->largest_node > 1 ? block_needs(selection)
                                             : (struct needs){.slot = 1, .scratch = 1};
}

void ring_plan(struct composer *composer)
{
    struct builder *builder = &composer->builder;
    if (builder->tree->largest_node > 1) {
        compose_allgather(composer, between_leaders);
        return;
    }
    struct piece own = input_for(composer, builder->rank);
    struct ptp_group nodes = nodes_of(composer);
    plan_copy(builder, output_from(composer, builder->rank).at, own.at, own.bytes);
    pass_round(&nodes, locate_in_output, composer);
}
