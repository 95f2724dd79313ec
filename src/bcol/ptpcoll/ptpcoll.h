/* Planners for the part of a collective that runs between nodes, for any radix and group size.
 *
 * Only the members' leaders call them. A planner may leave its last sends under way; whoever then
 * writes what they read must plan_wait first. */
#ifndef BCOL_PTPCOLL_PTPCOLL_H
#define BCOL_PTPCOLL_PTPCOLL_H

#include "bcol/builder.h"
#include "bcol/pattern.h"

/* Subgroups that talk through the network, each by one of its ranks. */
struct ptp_group {
    struct builder *builder;
    const int *members; /* indices into the tree's groups */
    int size, me;
    int root; /* the member that holds the representative of the whole */
    int radix;
    /* The position that sends and receives for a member: its representative, unless this is
     * changed. */
    int (*leader)(const struct builder *builder, const struct sbgp_group *member);
};

/* The children of one subgroup above the nodes, or all the nodes. */
struct ptp_group ptp_children(struct builder *builder, const struct sbgp_group *parent, int radix);
struct ptp_group ptp_nodes(struct builder *builder, int radix);

/* Members are counted cyclically, so `member` may be up to one lap outside. */
static inline const struct sbgp_group *ptp_member(const struct ptp_group *group, int member)
{
    return &group->builder->tree->groups[group->members[wrap(member, group->size)]];
}

static inline int ptp_rank(const struct ptp_group *group, int member)
{
    return rank_at(group->builder, group->leader(group->builder, ptp_member(group, member)));
}

/* An area with one block for each member, end to end: the pieces of the member's ranks if there is
 * a layout, and otherwise an equal share of `bytes`. */
struct ptp_blocks {
    struct span area;
    const struct packed_layout *layout;
    size_t bytes;
};

size_t ptp_block_start(const struct ptp_group *group, const struct ptp_blocks *blocks, int member);
struct piece ptp_block(const struct ptp_group *group, const struct ptp_blocks *blocks, int member);

/* Moves `count` blocks from `first`, cyclically: no message if they are empty, and two if
 * they wrap. */
void ptp_send_blocks(const struct ptp_group *group, int to, const struct ptp_blocks *blocks,
                     int first, int count);
void ptp_receive_blocks(const struct ptp_group *group, int from, const struct ptp_blocks *blocks,
                        int first, int count);

/* ---- Trees ---- */

void ptp_broadcast(const struct ptp_group *group, enum tree_kind kind, struct span data,
                   size_t bytes);

/* `out` gets the result on the root, and is workspace elsewhere. It may be `in`. */
void ptp_reduce(const struct ptp_group *group, enum tree_kind kind, struct span in, struct span out,
                size_t bytes);

void ptp_gather(const struct ptp_group *group, enum tree_kind kind,
                const struct ptp_blocks *blocks);
void ptp_scatter(const struct ptp_group *group, enum tree_kind kind,
                 const struct ptp_blocks *blocks);

/* ---- Exchanges ---- */

/* Recursive k-nomial exchange, which at radix 2 is recursive doubling. `out` may be `in`. */
void ptp_allreduce(const struct ptp_group *group, struct span in, struct span out, size_t bytes);

/* Reduces the `total` of the earlier members into `prefix`, using up this member's `total`.
 * Member 0 gets nothing. */
void ptp_exscan(const struct ptp_group *group, struct span total, struct span prefix, size_t bytes);

/* ---- Circulant algorithms: each member moves every block but one, once ---- */

/* Leaves the reduction of everyone's `in` in this member's block. `in` may be the area. If the
 * radix is at least the group's size, operands combine in one step and in the members' order. */
void ptp_reduce_scatter(const struct ptp_group *group, struct span in,
                        const struct ptp_blocks *blocks);

/* With `root_has_all`, nothing is sent to the root. */
void ptp_allgather(const struct ptp_group *group, const struct ptp_blocks *blocks,
                   bool root_has_all);

/* How many peers a rank deals with at once when it has a message for every one. */
enum { PTP_PEERS_AT_ONCE = 32 };

#endif
