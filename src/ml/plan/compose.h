/* Composing the levels: each of these plans a collective inside the nodes, and leaves to an
 * algorithm what their leaders do between them. */
#ifndef ML_PLAN_COMPOSE_H
#define ML_PLAN_COMPOSE_H

#include "ml/plan/composer.h"

/* ---- One vector: compose_vectors.c ---- */

/* What the leaders in one subgroup do. `out` may be `in`. */
struct vector_phases {
    void (*broadcast)(const struct ptp_group *group, struct span data, size_t bytes);
    void (*reduce)(const struct ptp_group *group, struct span in, struct span out, size_t bytes);
    void (*allreduce)(const struct ptp_group *group, struct span in, struct span out, size_t bytes);
};

/* A barrier, broadcast, reduce, allreduce or scan. */
void compose_vector(struct composer *composer, const struct vector_phases *phases);
struct needs vector_needs(const struct selection *selection);

/* ---- Reductions in rank order: compose_in_order.c ---- */

/* Whether leaders must gather every rank's operand, to reduce them all at once in rank order. */
static inline bool gathers_operands(const struct selection *selection)
{
    if (selection->shape.family == FAMILY_SCAN && !selection->tree->nodes_in_rank_order)
        return true;
    return selection->shape.ordered && !selection->needs.flat;
}

/* A reduce gathers them up a tree of this kind. */
void compose_in_order(struct composer *composer, enum tree_kind kind);
struct needs in_order_needs(const struct selection *selection);

/* ---- A block for each rank: compose_blocks.c ---- */

void compose_gather(struct composer *composer);
void compose_scatter(struct composer *composer);
void compose_reduce_scatter(struct composer *composer);

typedef void allgather_phase(const struct ptp_group *nodes, const struct ptp_blocks *blocks);
void compose_allgather(struct composer *composer, allgather_phase *across);

/* No block between two nodes is larger than `largest`. */
typedef void alltoall_phase(const struct ptp_group *nodes, const struct ptp_blocks *outgoing,
                            struct span incoming, size_t largest);
void compose_alltoall(struct composer *composer, alltoall_phase *across);

struct needs block_needs(const struct selection *selection);

#endif
