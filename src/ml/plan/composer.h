/* What a planner works with: one rank's builder, and its pieces of one fragment. */
#ifndef ML_PLAN_COMPOSER_H
#define ML_PLAN_COMPOSER_H

#include "bcol/ptpcoll/ptpcoll.h"
#include "ml/plan/selection.h"

struct composer {
    struct builder builder;
    const struct selection *selection;
    const struct shape *shape;
    const struct fragment *fragment;
    struct packed_layout layout; /* of the fragment's pieces */
};

/* The bytes that the fragment covers of a block of `length`, which belongs to `position`. */
size_t covered_bytes(const struct fragment *fragment, int position, size_t length);

/* The part of a rank's block that is in this fragment. */
struct piece input_for(const struct composer *composer, int rank);
struct piece output_from(const struct composer *composer, int rank);

/* The leader's slot if the node has other ranks to read it, and otherwise scratch. */
struct span leader_area(struct builder *builder, size_t bytes);

/* Packs this rank's input for `count` positions from `first`, or for all, starting at `area`. */
void pack_range(struct composer *composer, struct span area, int first, int count);
void pack_input(struct composer *composer, struct span area);

void unpack_output(struct composer *composer, struct span area, const struct packed_layout *layout);

static inline struct ptp_group nodes_of(struct composer *composer)
{
    return ptp_nodes(&composer->builder, composer->selection->radix);
}

#endif
