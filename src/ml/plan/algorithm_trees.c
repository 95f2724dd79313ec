/* `knomial`, `recursive_doubling` and `nary`: whole vectors and blocks go along a tree, or through
 * a recursive exchange. They take the fewest rounds. */
#include "ml/plan/algorithms.h"
#include "ml/plan/compose.h"

static void knomial_broadcast(const struct ptp_group *group, struct span data, size_t bytes)
{
    ptp_broadcast(group, TREE_KNOMIAL, data, bytes);
}

static void knomial_reduce(const struct ptp_group *group, struct span in, struct span out,
                           size_t bytes)
{
    ptp_reduce(group, TREE_KNOMIAL, in, out, bytes);
}

static void knomial_allgather(const struct ptp_group *nodes, const struct ptp_blocks *blocks)
{
    ptp_allgather(nodes, blocks, false);
}

static void nary_broadcast(const struct ptp_group *group, struct span data, size_t bytes)
{
    ptp_broadcast(group, TREE_NARY, data, bytes);
}

static void nary_reduce(const struct ptp_group *group, struct span in, struct span out,
                        size_t bytes)
{
    ptp_reduce(group, TREE_NARY, in, out, bytes);
}

struct needs tree_needs(const struct selection *selection)
{
    const struct family_traits *traits = &family_traits[selection->shape.family];
    if (traits->in_blocks || traits->out_blocks)
        return block_needs(selection);
    return gathers_operands(selection) ? in_order_needs(selection) : vector_needs(selection);
}

void knomial_plan(struct composer *composer)
{
    static const struct vector_phases phases = {knomial_broadcast, knomial_reduce, ptp_allreduce};
    switch (composer->shape->family) {
    case FAMILY_GATHER: compose_gather(composer); break;
    case FAMILY_SCATTER: compose_scatter(composer); break;
    case FAMILY_ALLGATHER: compose_allgather(composer, knomial_allgather); break;
    case FAMILY_REDUCE_SCATTER: compose_reduce_scatter(composer); break;
    default:
        if (gathers_operands(composer->selection))
            compose_in_order(composer, TREE_KNOMIAL);
        else
            compose_vector(composer, &phases);
    }
}

void nary_plan(struct composer *composer)
{
    static const struct vector_phases phases = {nary_broadcast, nary_reduce, NULL};
    if (gathers_operands(composer->selection))
        compose_in_order(composer, TREE_NARY);
    else
        compose_vector(composer, &phases);
}
