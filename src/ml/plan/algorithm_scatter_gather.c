/* The algorithms for large vectors, which give each node a share and then gather the shares:
 * `binomial_scatter_allgather`, `nary_scatter_knomial_gather`, `reduce_scatter_gather` and
 * `reduce_scatter_allgather`. No node sends much more than twice the vector. */
#include "ml/plan/algorithms.h"
#include "ml/plan/compose.h"

static void binomial_broadcast(const struct ptp_group *group, struct span data, size_t bytes)
{
    struct ptp_blocks shares = {.area = data, .bytes = bytes};
    struct ptp_group binomial = *group;
    binomial.radix = 2;
    ptp_scatter(&binomial, TREE_KNOMIAL, &shares);
    ptp_allgather(group, &shares, true);
}

static void nary_broadcast(const struct ptp_group *group, struct span data, size_t bytes)
{
    struct ptp_blocks shares = {.area = data, .bytes = bytes};
    ptp_scatter(group, TREE_NARY, &shares);
    ptp_allgather(group, &shares, true);
}

static void reduce(const struct ptp_group *group, struct span in, struct span out, size_t bytes)
{
    struct ptp_blocks shares = {.area = out, .bytes = bytes};
    ptp_reduce_scatter(group, in, &shares);
    ptp_gather(group, TREE_KNOMIAL, &shares);
}

static void allreduce(const struct ptp_group *group, struct span in, struct span out, size_t bytes)
{
    struct ptp_blocks shares = {.area = out, .bytes = bytes};
    ptp_reduce_scatter(group, in, &shares);
    ptp_allgather(group, &shares, false);
}

struct needs scatter_gather_needs(const struct selection *selection)
{
    struct needs needs = vector_needs(selection);
    needs.flat = selection->shape.ordered;
    return needs;
}

void scatter_gather_plan(struct composer *composer)
{
    compose_vector(composer, &(struct vector_phases){binomial_broadcast, reduce, allreduce});
}

void nary_scatter_gather_plan(struct composer *composer)
{
    compose_vector(composer, &(struct vector_phases){.broadcast = nary_broadcast});
}
