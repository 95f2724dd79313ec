/* From a call's shape to its plans: choosing the algorithm, cutting the call into fragments, and
 * planning each one. Everything here is pure, and but for the plans the same on every rank.
 *
 *     selection_make(&topology, &shape, &selection);
 *     struct fragment fragment = {0};
 *     while (selection_next(&selection, &fragment))
 *         selection_plan(&selection, &fragment, rank, &plan);
 */
#ifndef ML_PLAN_SELECTION_H
#define ML_PLAN_SELECTION_H

#include "bcol/plan.h"
#include "ml/plan/shape.h"
#include "ml/plan/topology.h"

/* What an algorithm needs for one fragment, in pieces of a block or of the vector. */
struct needs {
    size_t slot;        /* how many one slot must hold */
    size_t scratch;     /* how many one message, or one stretch of scratch, must hold */
    bool packs;         /* the pieces of all blocks lie end to end, and count as one above */
    bool aligns;        /* each piece in a slot starts at a multiple of sm_aligned(1) */
    bool doubles_small; /* a small piece takes a shorter way if the slot has room for two */
    /* To keep rank order, each rank must count as a node, and all must meet in one round. */
    bool flat;
};

struct selection {
    struct shape shape;
    const struct sbgp_tree *tree;
    enum algorithm algorithm;
    int radix;
    const struct rule *rule; /* that chose the algorithm; NULL if a setting forced it */
    struct needs needs;

    size_t piece_bytes; /* the most of one block, or of the vector, in a fragment */
    int window;         /* the most positions whose blocks a fragment covers */
    int slot_copies;    /* how many pieces a slot holds at once; 0 if slots are not used */
    size_t buffer_bytes;
    size_t bank_bytes;  /* the most of a slot that a fragment can have */
    size_t packed_room; /* if the algorithm packs a fragment's pieces, the room for them all */
};

/* Below this, serving some ranks at a time beats cutting every block thinner. */
enum { THINNEST_PIECE = 256 };

/* The largest whole number of elements, and if possible of cache lines, within `bytes`. */
static inline size_t whole_elements(size_t bytes, size_t element)
{
    return round_down(bytes < CACHE_LINE ? bytes : round_down(bytes, CACHE_LINE), element);
}

/* The same bytes of each block in a window of positions, or of the vector. */
struct fragment {
    size_t offset, bytes;
    int first, count;
    size_t slot_bytes; /* no plan uses more of any slot */
    bool last;
};

/* STRATA_ERR_UNSUPPORTED if no algorithm, or the forced one, can serve the call. */
strata_status selection_make(struct topology *topology, const struct shape *shape,
                             struct selection *selection);

/* Succeeds only if selection_make will, whatever the shape's bytes and root turn out to be. */
strata_status selection_check(struct topology *topology, const struct shape *shape);

/* Moves on from a zeroed fragment, and returns false after the last. */
bool selection_next(const struct selection *selection, struct fragment *fragment);

strata_status selection_plan(const struct selection *selection, const struct fragment *fragment,
                             int rank, struct plan *plan);

/* Whether plans differ only between the last fragment and the rest. */
static inline bool selection_repeats(const struct selection *selection)
{
    return !selection->shape.uneven && selection->window == selection->tree->ranks;
}

/* Whether no rank can finish the call before all have started it. */
bool selection_synchronises(const struct selection *selection);

/* The rules that apply after a tuning file's. Only they may be for every family. */
#define FAMILY_EVERY FAMILIES
/* As a fragment size: at most one whose input, output and two slots fit in a core's own cache. */
#define FITS_L2 SIZE_MAX
extern const struct rule default_rules[];
extern const size_t default_rule_count;

#endif
