/* The algorithms, one row each. Settings read the first four columns, and ml/plan the functions,
 * which it declares from this table.
 *
 * `direct` goes from rank to rank in one round. Every other algorithm composes the levels, and is
 * named after what it does between nodes.
 *
 * radix         Whether it takes one. If not, it plans with a radix of 2.
 * precondition  Whether a built-in rule may choose it for a call. A setting or a tuning file can
 *               choose it anyway, so the planner must be right for every call that fits.
 * needs         The room that one fragment takes.
 * planner       Writes one rank's steps for one fragment. */
#ifndef BASE_ALGORITHM_TABLE_H
#define BASE_ALGORITHM_TABLE_H

#define FOR(family) (1U << FAMILY_##family)

/* clang-format off */
#define ALGORITHM_TABLE(ROW)                                                                       \
    /*  ALGORITHM_, name, families, radix,                                                      */ \
    /*      precondition,       needs,                  planner                                 */ \
    ROW(DIRECT, "direct", ~0U, false,                                                              \
            always,             direct_needs,           direct_plan)                               \
    ROW(RECURSIVE_DOUBLING, "recursive_doubling", FOR(BARRIER) | FOR(ALLREDUCE) | FOR(SCAN), false,\
            always,             tree_needs,             knomial_plan)                              \
    ROW(KNOMIAL, "knomial", ~(FOR(SCAN) | FOR(ALLTOALL)), true,                                    \
            always,             tree_needs,             knomial_plan)                              \
    ROW(NARY, "nary", FOR(BROADCAST) | FOR(REDUCE), true,                                          \
            always,             tree_needs,             nary_plan)                                 \
    ROW(BINOMIAL_SCATTER_ALLGATHER, "binomial_scatter_allgather", FOR(BROADCAST), true,            \
            always,             scatter_gather_needs,   scatter_gather_plan)                       \
    ROW(NARY_SCATTER_KNOMIAL_GATHER, "nary_scatter_knomial_gather", FOR(BROADCAST), true,          \
            always,             scatter_gather_needs,   nary_scatter_gather_plan)                  \
    ROW(REDUCE_SCATTER_GATHER, "reduce_scatter_gather", FOR(REDUCE), true,                         \
            always,             scatter_gather_needs,   scatter_gather_plan)                       \
    ROW(REDUCE_SCATTER_ALLGATHER, "reduce_scatter_allgather", FOR(ALLREDUCE), true,                \
            always,             scatter_gather_needs,   scatter_gather_plan)                       \
    ROW(RING, "ring", FOR(ALLGATHER), false,                                                       \
            always,             ring_needs,             ring_plan)                                 \
    ROW(BRUCK, "bruck", FOR(ALLTOALL), true,                                                       \
            bruck_pays_off,     bruck_needs,            bruck_plan)                                \
    ROW(PAIRWISE, "pairwise", FOR(ALLTOALL), false,                                                \
            pairwise_pays_off,  pairwise_needs,         pairwise_plan)
/* clang-format on */

#endif
