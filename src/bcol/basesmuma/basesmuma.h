/* Planners for the part of a collective that stays inside a node. Every rank of the node calls the
 * same one. "The leader" is the node's representative. */
#ifndef BCOL_BASESMUMA_BASESMUMA_H
#define BCOL_BASESMUMA_BASESMUMA_H

#include "bcol/builder.h"
#include "bcol/pattern.h"

/* Fan-in: reduces everyone's `source` into the leader's `target`. Large data is striped, so that
 * all ranks do arithmetic at every level. It uses the first `bytes` of the slots. */
void sm_reduce(struct builder *builder, struct span source, struct span target, size_t bytes);

/* Fan-out: passes on what the leader has at `offset` in its slot, and returns where this rank can
 * read it. Nothing may be published after it. */
struct span sm_fan_out(struct builder *builder, size_t offset, size_t bytes);

/* As sm_fan_out, but only the signal travels, and every rank reads the leader's own slot. */
struct span sm_open_leader(struct builder *builder);

/* IN to OUT, for a team that is one node. Small data needs twice its aligned size in the slot to
 * take the shortest way. */
void sm_allreduce(struct builder *builder, size_t bytes);

/* After this, every rank has arrived, and what it wrote before is visible. */
void sm_barrier(struct builder *builder);

/* Offers the start of this rank's slot to the leader, or on the leader waits for one rank's. */
void sm_offer_to_leader(struct builder *builder);
struct span sm_take_offer(struct builder *builder, int position);

/* Puts each rank's `mine`, which may be shorter than its place, into the leader's `area`. */
void sm_gather(struct builder *builder, struct piece mine, struct span area,
               const struct packed_layout *layout);

/* For nodes in rank order: reduces the IN of the node's lower ranks into `prefix`, and returns
 * false if there are none. It uses sm_scan_copies() times the aligned size of the slot. */
bool sm_exscan(struct builder *builder, struct span prefix, size_t bytes);
int sm_scan_copies(int node_size);

/* Where data flows one way, its reader should start long before its writer is done. */
static inline size_t sm_one_way_piece(size_t bytes)
{
    enum { LEAST_BYTES = 32 << 10, PIECES = 8 };
    return bytes < 2 * LEAST_BYTES ? 2 * LEAST_BYTES : round_up(bytes / PIECES, LEAST_BYTES);
}

/* The distance between copies of a vector in one slot, which keeps any element aligned. */
static inline size_t sm_aligned(size_t bytes) { return round_up(bytes, 16); }

#endif
