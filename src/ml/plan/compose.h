/* Composition: one fragment's plan, put together from the levels. */
#ifndef ML_PLAN_COMPOSE_H
#define ML_PLAN_COMPOSE_H

#include "bcol/builder.h"
#include "bcol/pattern.h"
#include "ml/plan/selection.h"

struct composer {
    struct builder builder;
    const struct selection *selection;
    const struct shape *shape;
    const struct fragment *fragment;
    struct lineup lineup; /* the fragment's pieces, in tree order */
};

/* The part of a rank's block that is in this fragment. */
struct piece input_for(const struct composer *composer, int rank);
struct piece output_from(const struct composer *composer, int rank);

/* The leader's slot if the node has other ranks to read it, and otherwise scratch. */
struct span leader_area(struct builder *builder, size_t bytes);

/* Whether leaders gather every rank's operand and reduce them all at once, in rank order. */
bool gathers_operands(const struct selection *selection);

/* Whether an allgather goes straight between the callers' buffers. */
bool rings_user_buffers(const struct selection *selection);

/* Whether all of a node's ranks send an alltoall's messages, and the pieces that a slot then holds.
 */
bool relays_alltoall(const struct selection *selection);
size_t relay_pieces(const struct sbgp_tree *tree);

/* Lines up this rank's input in tree order. */
void pack_input(struct composer *composer, struct span area);

void compose_direct(struct composer *composer);

void compose_broadcast(struct composer *composer);
void compose_reduce(struct composer *composer);
void compose_allreduce(struct composer *composer);
void compose_scan(struct composer *composer);
void compose_in_order(struct composer *composer);

void compose_gather(struct composer *composer);
void compose_scatter(struct composer *composer);
void compose_allgather(struct composer *composer);
void compose_alltoall(struct composer *composer);
void compose_relayed_alltoall(struct composer *composer);
void compose_reduce_scatter(struct composer *composer);

#endif
