#include "tree_check.h"

#include "base/util.h"

#include <limits.h>

#define REQUIRE(condition, promise)                                                                \
    do {                                                                                           \
        if (!(condition))                                                                          \
            return (promise);                                                                      \
    } while (0)

static int lowest_rank(const struct sbgp_tree *tree, const struct sbgp_group *group)
{
    int lowest = INT_MAX;
    for (int position = group->first; sbgp_holds(group, position); position++)
        lowest = min_int(lowest, tree->rank_at[position]);
    return lowest;
}

static const char *check_leaf(const struct sbgp_tree *tree, int position)
{
    const struct sbgp_group *leaf = &tree->groups[position];
    int rank = tree->rank_at[position];
    REQUIRE(rank >= 0 && rank < tree->ranks && tree->position_of[rank] == position,
            "rank_at and position_of undo each other");
    REQUIRE(leaf->first == position && leaf->size == 1 && leaf->leader == position &&
                leaf->child_count == 0 && leaf->height == 0,
            "a leaf is its one position");
    return NULL;
}

static const char *check_group(const struct sbgp_tree *tree, int index)
{
    const struct sbgp_group *group = &tree->groups[index];
    REQUIRE(group->child_count >= 2, "a subgroup has two children or more");
    int next = group->first;
    int height = 0;
    int lowest = -1;
    bool led = false;
    for (int i = 0; i < group->child_count; i++) {
        const struct sbgp_group *child = sbgp_child(tree, group, i);
        REQUIRE(child->parent == index, "a child knows its parent");
        REQUIRE(child->first == next, "children lie end to end");
        REQUIRE(lowest_rank(tree, child) > lowest, "siblings are ordered by their lowest rank");
        lowest = lowest_rank(tree, child);
        next += child->size;
        height = max_int(height, child->height + 1);
        led |= child->leader == group->leader;
    }
    REQUIRE(next == group->first + group->size, "children fill their parent");
    REQUIRE(height == group->height && height <= SBGP_MAX_HEIGHT, "heights add up");
    REQUIRE(led, "a leader also leads the child that holds it");
    return NULL;
}

static const char *check_nodes(const struct sbgp_tree *tree, const struct sbgp_job *job,
                               const int *members)
{
    int position = 0;
    int largest = 0;
    bool in_rank_order = true;
    for (int index = 0; index < tree->nodes; index++) {
        const struct sbgp_group *node = sbgp_node(tree, index);
        REQUIRE(node->first == position, "nodes lie end to end");
        largest = max_int(largest, node->size);
        for (uint64_t previous = 0; sbgp_holds(node, position); position++) {
            int rank = tree->rank_at[position];
            uint64_t shared = job->localities[members ? members[rank] : rank].node;
            REQUIRE(position == node->first || shared == previous, "a node's ranks share memory");
            REQUIRE(tree->node_at[position] == index, "node_at gives a position's node");
            in_rank_order &= sbgp_holds(node, rank);
            previous = shared;
        }
    }
    REQUIRE(position == tree->ranks, "every rank is on a node");
    REQUIRE(largest == tree->largest_node, "largest_node is the largest node's size");
    REQUIRE(in_rank_order == tree->nodes_in_rank_order, "nodes_in_rank_order says what is so");
    return NULL;
}

const char *sbgp_tree_check(const struct sbgp_tree *tree, const struct sbgp_job *job,
                            const int *members)
{
    const struct sbgp_group *top = &tree->groups[tree->top];
    REQUIRE(top->first == 0 && top->size == tree->ranks, "the top holds every rank");
    for (int index = 0; index < tree->group_count; index++) {
        REQUIRE((tree->groups[index].parent < 0) == (index == tree->top),
                "only the top has no parent");
        REQUIRE(*tree->groups[index].level, "a subgroup names its level");
        const char *broken =
            index < tree->ranks ? check_leaf(tree, index) : check_group(tree, index);
        REQUIRE(!broken, broken);
    }
    return check_nodes(tree, job, members);
}
