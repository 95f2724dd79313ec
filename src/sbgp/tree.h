/* The subgroup tree of a team.
 *
 * Its leaves are the ranks, and reading them left to right gives the tree order: a rank's place
 * in that order is its position. So every subgroup is one range of positions. Siblings are ordered
 * by their lowest rank, and a subgroup that would have one child is left out. */
#ifndef SBGP_TREE_H
#define SBGP_TREE_H

#include "sbgp/locality.h"

enum { SBGP_MAX_HEIGHT = 48 };

struct sbgp_group {
    int first, size; /* its positions */
    int leader;      /* a position; it also leads the child that holds it */
    int parent;      /* an index into groups; -1 for the top */
    int first_child; /* an index into children */
    int child_count; /* 0 for a leaf */
    int height;      /* 0 for a leaf, and otherwise one more than its tallest child */
    char level[12];  /* such as "l3", "node" or "switch" */
};

struct sbgp_tree {
    int ranks;
    int *rank_at;     /* by position */
    int *position_of; /* by rank */

    struct sbgp_group *groups; /* groups[p] is the leaf at position p */
    int group_count;
    int *children; /* indices into groups, each group's in tree order */
    int top;

    /* Nodes are the largest groups that use shared memory. A node may be a leaf, or the top. */
    int nodes;
    int *node_groups; /* indices into groups, in tree order */
    int *node_at;     /* by position: an index into node_groups */
    int largest_node;
    bool borrowed;            /* the arrays are in the job's table */
    bool nodes_in_rank_order; /* all ranks of each node come before all ranks of the next */
};

/* Builds the tree for the team whose rank i is world rank members[i], or i if `members` is NULL.
 * Pure, and O(n log n) in the size of the team.
 *
 * `levels` is as STRATA_LEVELS. Nodes and the placement's network levels are always kept, except
 * under "flat", where a team that spans nodes treats each rank as a node. A group inside a node
 * with more than `group_limit` children gets evenly filled groups put in between. In a team that
 * spans nodes, a rank near the network card is preferred as a leader inside its node. */
strata_status sbgp_tree_build(const struct sbgp_job *job, const int *members, int ranks,
                              const char *levels, int group_limit, struct sbgp_tree *tree);

void sbgp_tree_free(struct sbgp_tree *tree);

/* The tree of all ranks, in memory that holds no pointer and so can be shared by a machine's
 * processes. Once the job's `tree_table` points to it, sbgp_tree_build lends it where it fits. */
size_t sbgp_tree_table_bytes(int ranks);
strata_status sbgp_tree_table_fill(const struct sbgp_job *job, const char *levels, int group_limit,
                                   struct sbgp_tree_table *table);

static inline const struct sbgp_group *sbgp_child(const struct sbgp_tree *tree,
                                                  const struct sbgp_group *group, int index)
{
    return &tree->groups[tree->children[group->first_child + index]];
}

static inline const struct sbgp_group *sbgp_node(const struct sbgp_tree *tree, int index)
{
    return &tree->groups[tree->node_groups[index]];
}

static inline bool sbgp_holds(const struct sbgp_group *group, int position)
{
    return position >= group->first && position < group->first + group->size;
}

#endif
