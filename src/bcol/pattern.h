/* The arithmetic of trees, exchanges and cutting data into shares. */
#ifndef BCOL_PATTERN_H
#define BCOL_PATTERN_H

#include "base/util.h"

/* ---- Trees over members 0 to size - 1, rooted at 0, in which every subtree is a range ---- */

enum tree_kind { TREE_KNOMIAL, TREE_NARY };

/* Enough for any radix up to RADIX_MAX over 2^31 members. */
enum { TREE_MAX_CHILDREN = 384 };

struct subtree {
    int head, size;
};

struct tree_place {
    int parent; /* -1 at the root */
    struct subtree own;
    int child_count;
    struct subtree children[TREE_MAX_CHILDREN]; /* the farthest first */
};

void tree_place(enum tree_kind kind, int radix, int size, int member, struct tree_place *place);

/* ---- Recursive exchange ---- */

/* The members below this take part in the rounds. Each later one is an extra, and has the member
 * that is `core` places before it as a proxy. */
int exchange_core(int radix, int size);

/* ---- Shares ---- */

/* A vector cut into nearly equal shares, on whole elements and if possible whole cache lines. */
struct shares {
    size_t bytes, grain, grains;
    int count;
};

struct shares shares_of(size_t bytes, size_t element, int count);

/* Where a share starts; share `count` starts at the end. */
static inline size_t share_start(const struct shares *shares, int share)
{
    size_t grain = shares->grains * (size_t)share / (size_t)shares->count;
    return min_size(grain * shares->grain, shares->bytes);
}

static inline int share_holding(const struct shares *shares, size_t offset)
{
    if (shares->grains == 0)
        return 0;
    return (int)(((offset / shares->grain + 1) * (size_t)shares->count - 1) / shares->grains);
}

/* A packed layout has one piece for each position, end to end in tree order. Positions from `first`
 * to `first + count - 1` have `bytes` each and the rest nothing, unless `starts` says otherwise. */
struct packed_layout {
    size_t bytes;
    int first, count;
    const size_t *starts;
};

static inline size_t packed_start(const struct packed_layout *layout, int position)
{
    if (layout->starts)
        return layout->starts[position];
    return (size_t)min_int(max_int(position - layout->first, 0), layout->count) * layout->bytes;
}

static inline size_t packed_bytes(const struct packed_layout *layout, int position)
{
    return packed_start(layout, position + 1) - packed_start(layout, position);
}

/* `index` modulo `size`, for an index that is at most one lap outside. */
static inline int wrap(int index, int size)
{
    if (index < 0)
        return index + size;
    return index < size ? index : index - size;
}

#endif
