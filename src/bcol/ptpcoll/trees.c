/* Rooted collectives on k-nomial and n-ary trees. The tree is turned so that its head is the root.
 */
#include "bcol/ptpcoll/ptpcoll.h"

static void find_place(const struct ptp_group *group, enum tree_kind kind, struct tree_place *place)
{
    tree_place(kind, min_int(group->radix, RADIX_MAX), group->size,
               wrap(group->me - group->root, group->size), place);
}

void ptp_broadcast(const struct ptp_group *group, enum tree_kind kind, struct span data,
                   size_t bytes)
{
    struct builder *builder = group->builder;
    struct tree_place place;
    find_place(group, kind, &place);
    if (place.parent >= 0) {
        plan_wait(builder);
        plan_receive(builder, ptp_rank(group, group->root + place.parent), data, bytes);
        plan_wait(builder);
    }
    for (int i = 0; i < place.child_count; i++)
        plan_send(builder, ptp_rank(group, group->root + place.children[i].head), data, bytes);
}

void ptp_reduce(const struct ptp_group *group, enum tree_kind kind, struct span in, struct span out,
                size_t bytes)
{
    struct builder *builder = group->builder;
    size_t scratch_before = builder->scratch_used;
    struct tree_place place;
    find_place(group, kind, &place);
    if (place.child_count) {
        plan_operand(builder, in);
        for (int i = place.child_count - 1; i >= 0; i--) {
            struct span partial = plan_scratch(builder, bytes);
            plan_receive(builder, ptp_rank(group, group->root + place.children[i].head), partial,
                         bytes);
            plan_operand(builder, partial);
        }
        plan_wait(builder);
        plan_reduce(builder, out, bytes);
    }
    if (place.parent >= 0)
        plan_send(builder, ptp_rank(group, group->root + place.parent),
                  place.child_count ? out : in, bytes);
    builder->scratch_used = scratch_before;
}

void ptp_gather(const struct ptp_group *group, enum tree_kind kind, const struct ptp_blocks *blocks)
{
    struct tree_place place;
    find_place(group, kind, &place);
    for (int i = place.child_count - 1; i >= 0; i--) {
        int child = group->root + place.children[i].head;
        ptp_receive_blocks(group, child, blocks, child, place.children[i].size);
    }
    plan_wait(group->builder);
    if (place.parent >= 0)
        ptp_send_blocks(group, group->root + place.parent, blocks, group->me, place.own.size);
}

void ptp_scatter(const struct ptp_group *group, enum tree_kind kind,
                 const struct ptp_blocks *blocks)
{
    struct tree_place place;
    find_place(group, kind, &place);
    if (place.parent >= 0) {
        plan_wait(group->builder);
        ptp_receive_blocks(group, group->root + place.parent, blocks, group->me, place.own.size);
        plan_wait(group->builder);
    }
    for (int i = 0; i < place.child_count; i++) {
        int child = group->root + place.children[i].head;
        ptp_send_blocks(group, child, blocks, child, place.children[i].size);
    }
}
