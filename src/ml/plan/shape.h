/* The shape of a call: all that planning needs to know of it, in bytes. */
#ifndef ML_PLAN_SHAPE_H
#define ML_PLAN_SHAPE_H

#include "base/algorithm.h"
#include "base/util.h"

/* Where in a buffer lies what this rank sends to, or receives from, each rank. A buffer that holds
 * one vector for all of them has a stride of 0. */
struct blocks {
    size_t bytes, stride;
    const size_t *lengths, *offsets; /* by rank, in the v-forms; they replace the two above */
};

struct shape {
    enum family family;
    int root;       /* a rank; ignored where there is none */
    size_t element; /* 1 unless the call reduces */
    size_t bytes;   /* the vector, or the largest block on any rank */
    bool exclusive; /* exscan */
    bool averages;
    bool ordered; /* each element is reduced in one step, from operands in rank order */

    /* A v-form. In allgatherv and reduce_scatterv all ranks know the lengths; in the others blocks
     * that pass through a leader are padded to `bytes`. */
    bool uneven;

    /* Only this rank knows these, so no choice that ranks share may depend on them. */
    struct blocks in, out;
    bool in_place;
};

/* A call whose blocks are all alike. The caller adds what else is special about it. */
struct shape shape_of(enum family family, size_t bytes, size_t element, int root);

static inline size_t block_bytes(const struct blocks *blocks, int rank)
{
    return blocks->lengths ? blocks->lengths[rank] : blocks->bytes;
}

static inline size_t block_offset(const struct blocks *blocks, int rank)
{
    return blocks->offsets ? blocks->offsets[rank] : (size_t)rank * blocks->stride;
}

/* The block lengths if they differ and all ranks know them, and otherwise NULL. */
static inline const size_t *shape_shared_lengths(const struct shape *shape)
{
    if (shape->family == FAMILY_ALLGATHER)
        return shape->out.lengths;
    return shape->family == FAMILY_REDUCE_SCATTER ? shape->in.lengths : NULL;
}

/* What each family does with its buffers. */
struct family_traits {
    bool from_root, to_root;    /* only the root sends, or receives */
    bool in_blocks, out_blocks; /* the buffer has a block for each rank */
    bool reduces;
};

extern const struct family_traits family_traits[FAMILIES];

static inline bool family_has_root(enum family family)
{
    return family_traits[family].from_root || family_traits[family].to_root;
}

#endif
