/* Writing a plan. The builder remembers running out of memory, so algorithms check nothing. */
#ifndef BCOL_BUILDER_H
#define BCOL_BUILDER_H

#include "bcol/plan.h"
#include "sbgp/tree.h"

enum { NO_ROOT = -1 };

struct builder {
    /* What an algorithm may ask. */
    const struct sbgp_tree *tree;
    const struct sbgp_group *node; /* this rank's */
    int rank, position;
    int root;            /* the root's position, or NO_ROOT */
    size_t element;      /* no cut may split one */
    size_t slot_bytes;   /* what this fragment may use of each slot */
    size_t stripe_bytes; /* the least that is worth giving another rank to reduce */

    /* An algorithm may put this back to an earlier value, to use the scratch again. */
    size_t scratch_used;
    /* Added to every stage, so that a plan can go through its node more than once. */
    int stage_base;

    struct plan plan;
    int step_room, operand_room, reader_room;
    int pending_operands, pending_transfers;
    bool failed;
};

/* Adds a step as it is. Algorithms use the functions below. */
void plan_step(struct builder *builder, struct step step);

/* Copying or reducing nothing, or a span onto itself, adds no step. */
void plan_copy(struct builder *builder, struct span to, struct span from, size_t bytes);

/* Reduces the operands that were named since the last reduction. */
void plan_operand(struct builder *builder, struct span operand);
void plan_reduce(struct builder *builder, struct span to, size_t bytes);
void plan_divide(struct builder *builder, struct span data, size_t bytes);

/* Every rank that awaits this one, or reads its slot, must be named by plan_share. */
void plan_share(struct builder *builder, int reader);
void plan_publish(struct builder *builder, int stage);
void plan_await(struct builder *builder, int peer, int stage);

/* The nth send to a rank meets that rank's nth receive from this one. */
void plan_send(struct builder *builder, int peer, struct span from, size_t bytes);
void plan_receive(struct builder *builder, int peer, struct span to, size_t bytes);
void plan_wait(struct builder *builder);

struct span plan_scratch(struct builder *builder, size_t bytes);

/* Hands over the plan, or returns false if memory ran out. */
bool plan_finish(struct builder *builder, struct plan *plan);

/* The position that acts for a group: the call's root if it is inside, to save a hop. */
static inline int representative(const struct builder *builder, const struct sbgp_group *group)
{
    return sbgp_holds(group, builder->root) ? builder->root : group->leader;
}

static inline bool represents(const struct builder *builder, const struct sbgp_group *group)
{
    return representative(builder, group) == builder->position;
}

static inline int rank_at(const struct builder *builder, int position)
{
    return builder->tree->rank_at[position];
}

static inline struct span own_slot(const struct builder *builder)
{
    return span_slot(builder->rank);
}

#endif
