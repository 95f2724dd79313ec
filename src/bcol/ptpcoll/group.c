/* Groups of representatives, and runs of their blocks. */
#include "bcol/ptpcoll/ptpcoll.h"

static int member_holding(const struct ptp_group *group, int position)
{
    int low = 0;
    for (int high = group->size - 1; low < high;) {
        int middle = (low + high + 1) / 2;
        if (ptp_member(group, middle)->first <= position)
            low = middle;
        else
            high = middle - 1;
    }
    return low;
}

static struct ptp_group group_within(struct builder *builder, const struct sbgp_group *whole,
                                     const int *members, int size, int radix)
{
    struct ptp_group group = {.builder = builder,
                              .members = members,
                              .size = size,
                              .radix = radix,
                              .leader = representative};
    group.me = member_holding(&group, builder->position);
    group.root = member_holding(&group, representative(builder, whole));
    return group;
}

struct ptp_group ptp_children(struct builder *builder, const struct sbgp_group *parent, int radix)
{
    return group_within(builder, parent, &builder->tree->children[parent->first_child],
                        parent->child_count, radix);
}

struct ptp_group ptp_nodes(struct builder *builder, int radix)
{
    const struct sbgp_tree *tree = builder->tree;
    return group_within(builder, &tree->groups[tree->top], tree->node_groups, tree->nodes, radix);
}

size_t ptp_block_start(const struct ptp_group *group, const struct ptp_blocks *blocks, int member)
{
    if (!blocks->layout) {
        struct shares shares = shares_of(blocks->bytes, group->builder->element, group->size);
        return share_start(&shares, member);
    }
    bool at_end = member == group->size;
    return packed_start(blocks->layout,
                        at_end ? group->builder->tree->ranks : ptp_member(group, member)->first);
}

static struct piece run_of(const struct ptp_group *group, const struct ptp_blocks *blocks,
                           int first, int count)
{
    size_t start = ptp_block_start(group, blocks, first);
    return (struct piece){span_at(blocks->area, start),
                          ptp_block_start(group, blocks, first + count) - start};
}

struct piece ptp_block(const struct ptp_group *group, const struct ptp_blocks *blocks, int member)
{
    return run_of(group, blocks, wrap(member, group->size), 1);
}

typedef void transfer_fn(struct builder *builder, int peer, struct span span, size_t bytes);

static void transfer_blocks(const struct ptp_group *group, transfer_fn *transfer, int peer,
                            const struct ptp_blocks *blocks, int first, int count)
{
    for (first = wrap(first, group->size); count > 0; first = 0) {
        int length = min_int(count, group->size - first);
        struct piece run = run_of(group, blocks, first, length);
        if (run.bytes)
            transfer(group->builder, ptp_rank(group, peer), run.at, run.bytes);
        count -= length;
    }
}

void ptp_send_blocks(const struct ptp_group *group, int to, const struct ptp_blocks *blocks,
                     int first, int count)
{
    transfer_blocks(group, plan_send, to, blocks, first, count);
}

void ptp_receive_blocks(const struct ptp_group *group, int from, const struct ptp_blocks *blocks,
                        int first, int count)
{
    transfer_blocks(group, plan_receive, from, blocks, first, count);
}
