/* Gathering on a node's leader. Nothing is combined on the way, so levels would only add copies;
 * each flag still has a single reader. */
#include "bcol/basesmuma/basesmuma.h"

enum { STAGE_OFFERED = 1 };

void sm_offer_to_leader(struct builder *builder)
{
    plan_share(builder, rank_at(builder, representative(builder, builder->node)));
    plan_publish(builder, STAGE_OFFERED);
}

struct span sm_take_offer(struct builder *builder, int position)
{
    plan_await(builder, rank_at(builder, position), STAGE_OFFERED);
    return span_slot(rank_at(builder, position));
}

void sm_gather(struct builder *builder, struct piece mine, struct span area,
               const struct packed_layout *layout)
{
    const struct sbgp_group *node = builder->node;
    if (!represents(builder, node)) {
        if (packed_bytes(layout, builder->position) == 0)
            return;
        plan_copy(builder, own_slot(builder), mine.at, mine.bytes);
        sm_offer_to_leader(builder);
        return;
    }
    plan_copy(builder, span_at(area, packed_start(layout, builder->position)), mine.at, mine.bytes);
    for (int position = node->first; position < node->first + node->size; position++) {
        size_t bytes = packed_bytes(layout, position);
        if (position != builder->position && bytes)
            plan_copy(builder, span_at(area, packed_start(layout, position)),
                      sm_take_offer(builder, position), bytes);
    }
}
