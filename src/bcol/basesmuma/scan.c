/* A prefix over a node in rounds. Before each, a rank holds the reduction of the `reach` ranks up
 * to itself; it then reads the holders of the windows just below. */
#include "bcol/basesmuma/basesmuma.h"

enum { SCAN_RADIX = 8 };

int sm_scan_copies(int node_size)
{
    int rounds = 0;
    for (int reach = 1; reach < node_size; reach *= SCAN_RADIX)
        rounds++;
    return rounds;
}

bool sm_exscan(struct builder *builder, struct span prefix, size_t bytes)
{
    int below = builder->rank - builder->node->first;
    int above = builder->node->size - 1 - below;
    bool has_prefix = false;
    for (int reach = 1, round = 0; reach < builder->node->size; reach *= SCAN_RADIX, round++) {
        size_t offset = (size_t)round * sm_aligned(bytes);
        if (reach <= above) {
            if (has_prefix)
                plan_operand(builder, prefix);
            plan_operand(builder, span_in());
            plan_reduce(builder, span_at(own_slot(builder), offset), bytes);
            for (int hops = 1; hops < SCAN_RADIX && hops * reach <= above; hops++)
                plan_share(builder, builder->rank + hops * reach);
            plan_publish(builder, round + 1);
        }
        if (reach > below)
            continue;
        for (int hops = min_int(SCAN_RADIX - 1, below / reach); hops > 0; hops--) {
            int peer = builder->rank - hops * reach;
            plan_await(builder, peer, round + 1);
            plan_operand(builder, span_at(span_slot(peer), offset));
        }
        if (has_prefix)
            plan_operand(builder, prefix);
        plan_reduce(builder, prefix, bytes);
        has_prefix = true;
    }
    return has_prefix;
}
