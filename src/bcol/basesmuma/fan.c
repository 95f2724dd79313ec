/* Fan-in and fan-out over the subgroups of a node, for any number of levels.
 *
 * Every subgroup cuts the vector into stripes, each owned by one of its ranks, who reduces that
 * stripe straight out of the slots of the owners one level down. Small data is the case of one
 * stripe, owned by the subgroup's representative. A byte keeps its offset in every slot, and its
 * next value depends on every reader of its last one, so slots are safely rewritten in place. */
#include "bcol/basesmuma/basesmuma.h"

struct stripes {
    const struct sbgp_group *group;
    struct shares shares;
    int lead; /* the owner of stripe 0 */
};

enum { NO_STRIPE = -1, STAGE_FAN_OUT = SBGP_MAX_HEIGHT + 2 };

static struct stripes stripes_of(const struct builder *builder, const struct sbgp_group *group,
                                 size_t bytes)
{
    struct shares shares = shares_of(bytes, builder->element, 1);
    size_t worthwhile = min_size(bytes / builder->stripe_bytes, shares.grains);
    shares.count = (int)min_size(max_size(worthwhile, 1), (size_t)group->size);
    return (struct stripes){group, shares, representative(builder, group)};
}

static int owner_rank(const struct builder *builder, const struct stripes *stripes, int stripe)
{
    const struct sbgp_group *group = stripes->group;
    int ahead = (int)((int64_t)stripe * group->size / stripes->shares.count);
    return rank_at(builder, group->first + wrap(stripes->lead - group->first + ahead, group->size));
}

static int own_stripe(const struct builder *builder, const struct stripes *stripes)
{
    size_t size = (size_t)stripes->group->size;
    size_t ahead = (size_t)wrap(builder->position - stripes->lead, (int)size);
    int stripe = (int)divide_up(ahead * (size_t)stripes->shares.count, size);
    bool mine =
        stripe < stripes->shares.count && owner_rank(builder, stripes, stripe) == builder->rank;
    return mine ? stripe : NO_STRIPE;
}

static struct piece stripe_in(const struct stripes *stripes, int stripe, struct span vector)
{
    size_t start = share_start(&stripes->shares, stripe);
    return (struct piece){span_at(vector, start),
                          share_start(&stripes->shares, stripe + 1) - start};
}

/* The stage at which the owners in a group have their stripes ready. */
static int stage_of(const struct sbgp_group *group) { return group->height + 1; }

static const struct sbgp_group *parent_of(const struct builder *builder,
                                          const struct sbgp_group *group)
{
    return &builder->tree->groups[group->parent];
}

static const struct sbgp_group *own_leaf(const struct builder *builder)
{
    return &builder->tree->groups[builder->position];
}

/* Copies the input into the slot, but for the stripe that this rank will reduce itself. */
static void expose_input(struct builder *builder, const struct stripes *above, struct span source)
{
    int kept = own_stripe(builder, above);
    size_t start = kept == NO_STRIPE ? 0 : share_start(&above->shares, kept);
    size_t end = kept == NO_STRIPE ? 0 : share_start(&above->shares, kept + 1);
    plan_copy(builder, own_slot(builder), source, start);
    plan_copy(builder, span_at(own_slot(builder), end), span_at(source, end),
              above->shares.bytes - end);
}

static void offer_stripe(struct builder *builder, const struct stripes *below,
                         const struct stripes *above)
{
    int held = own_stripe(builder, below);
    if (held == NO_STRIPE)
        return;
    size_t end = share_start(&below->shares, held + 1);
    int stripe = share_holding(&above->shares, share_start(&below->shares, held));
    bool wanted = false;
    do {
        int reader = owner_rank(builder, above, stripe);
        plan_share(builder, reader);
        wanted |= reader != builder->rank;
    } while (share_start(&above->shares, ++stripe) < end);
    if (wanted)
        plan_publish(builder, stage_of(below->group));
}

/* Reduces from `at` up to `end` or the nearest cut in any child, and returns where it stopped. */
static size_t reduce_run(struct builder *builder, const struct stripes *stripes, struct span source,
                         struct span target, size_t at, size_t end)
{
    for (int i = 0; i < stripes->group->child_count; i++) {
        const struct sbgp_group *child = sbgp_child(builder->tree, stripes->group, i);
        struct stripes below = stripes_of(builder, child, stripes->shares.bytes);
        int stripe = share_holding(&below.shares, at);
        int owner = owner_rank(builder, &below, stripe);
        end = min_size(end, share_start(&below.shares, stripe + 1));
        plan_await(builder, owner, stage_of(child));
        plan_operand(builder, span_at(child == own_leaf(builder) ? source : span_slot(owner), at));
    }
    plan_reduce(builder, span_at(target, at), end - at);
    return end;
}

static void reduce_stripe(struct builder *builder, const struct stripes *stripes,
                          struct span source, struct span target)
{
    int stripe = own_stripe(builder, stripes);
    if (stripe == NO_STRIPE)
        return;
    size_t at = share_start(&stripes->shares, stripe);
    size_t end = share_start(&stripes->shares, stripe + 1);
    do
        at = reduce_run(builder, stripes, source, target, at, end);
    while (at < end);
}

/* Reduces level by level. This rank's stripe of `top`, if it owns one, ends up in `target`. */
static void climb(struct builder *builder, const struct sbgp_group *top, struct span source,
                  struct span target, size_t bytes)
{
    struct stripes below = stripes_of(builder, own_leaf(builder), bytes);
    if (below.group == top)
        plan_copy(builder, target, source, bytes);
    while (below.group != top) {
        struct stripes above = stripes_of(builder, parent_of(builder, below.group), bytes);
        if (below.group == own_leaf(builder))
            expose_input(builder, &above, source);
        offer_stripe(builder, &below, &above);
        reduce_stripe(builder, &above, source, above.group == top ? target : own_slot(builder));
        below = above;
    }
}

/* Copies the other owners' stripes. Readers start at different ones, to spread the load. */
static void collect_stripes(struct builder *builder, const struct stripes *stripes,
                            struct span target)
{
    int count = stripes->shares.count;
    int own = own_stripe(builder, stripes);
    for (int turn = 0; turn < count; turn++) {
        int stripe = wrap(max_int(own, 0) + turn, count);
        int owner = owner_rank(builder, stripes, stripe);
        struct piece piece = stripe_in(stripes, stripe, span_slot(owner));
        if (stripe == own)
            continue;
        plan_await(builder, owner, stage_of(stripes->group));
        plan_copy(builder, span_at(target, piece.at.offset), piece.at, piece.bytes);
    }
}

void sm_reduce(struct builder *builder, struct span source, struct span target, size_t bytes)
{
    struct stripes stripes = stripes_of(builder, builder->node, bytes);
    bool leads = represents(builder, builder->node);
    climb(builder, builder->node, source, leads ? target : own_slot(builder), bytes);
    if (leads) {
        collect_stripes(builder, &stripes, target);
    } else if (own_stripe(builder, &stripes) != NO_STRIPE) {
        plan_share(builder, rank_at(builder, stripes.lead));
        plan_publish(builder, stage_of(builder->node));
    }
}

static void share_with_children(struct builder *builder, const struct sbgp_group *group)
{
    for (int i = 0; i < group->child_count; i++)
        plan_share(builder,
                   rank_at(builder, representative(builder, sbgp_child(builder->tree, group, i))));
}

static struct span fan_out(struct builder *builder, const struct sbgp_group *top, size_t offset,
                           size_t bytes)
{
    struct span own = span_at(own_slot(builder), offset);
    const struct sbgp_group *led = own_leaf(builder);
    while (led != top && represents(builder, parent_of(builder, led))) {
        led = parent_of(builder, led);
        share_with_children(builder, led);
    }
    if (led != top) {
        int parent = rank_at(builder, representative(builder, parent_of(builder, led)));
        struct span above = span_at(span_slot(parent), offset);
        plan_await(builder, parent, STAGE_FAN_OUT);
        if (led == own_leaf(builder))
            return above;
        plan_copy(builder, own, above, bytes);
    }
    if (led != own_leaf(builder))
        plan_publish(builder, STAGE_FAN_OUT);
    return own;
}

struct span sm_fan_out(struct builder *builder, size_t offset, size_t bytes)
{
    return fan_out(builder, builder->node, offset, bytes);
}

struct span sm_open_leader(struct builder *builder)
{
    const struct sbgp_group *node = builder->node;
    for (int i = 0; represents(builder, node) && i < node->size; i++)
        plan_share(builder, rank_at(builder, node->first + i));
    sm_fan_out(builder, 0, 0);
    return span_slot(rank_at(builder, representative(builder, node)));
}

/* The top level takes one round instead of two: its members all read each other. */
static void allreduce_by_exchange(struct builder *builder, size_t bytes)
{
    const struct sbgp_group *node = builder->node;
    const struct sbgp_group *branch = own_leaf(builder);
    while (parent_of(builder, branch) != node)
        branch = parent_of(builder, branch);
    bool alone = branch == own_leaf(builder);
    size_t offset = sm_aligned(bytes); /* the partial result is still being read */

    climb(builder, branch, span_in(), own_slot(builder), bytes);
    if (represents(builder, branch)) {
        share_with_children(builder, node);
        plan_publish(builder, stage_of(branch));
        for (int i = 0; i < node->child_count; i++) {
            const struct sbgp_group *child = sbgp_child(builder->tree, node, i);
            int peer = rank_at(builder, representative(builder, child));
            plan_await(builder, peer, stage_of(child));
            plan_operand(builder, span_slot(peer));
        }
        plan_reduce(builder, alone ? span_out() : span_at(own_slot(builder), offset), bytes);
    }
    if (!alone)
        plan_copy(builder, span_out(), fan_out(builder, branch, offset, bytes), bytes);
}

/* With one level, few enough ranks read each owner that no leader need collect the stripes. */
static void allreduce_from_owners(struct builder *builder, const struct stripes *stripes)
{
    int own = own_stripe(builder, stripes);
    climb(builder, builder->node, span_in(), own_slot(builder), stripes->shares.bytes);
    if (own != NO_STRIPE) {
        struct piece piece = stripe_in(stripes, own, own_slot(builder));
        share_with_children(builder, builder->node);
        plan_publish(builder, stage_of(builder->node));
        plan_copy(builder, span_at(span_out(), piece.at.offset), piece.at, piece.bytes);
    }
    collect_stripes(builder, stripes, span_out());
}

void sm_allreduce(struct builder *builder, size_t bytes)
{
    struct stripes stripes = stripes_of(builder, builder->node, bytes);
    if (stripes.shares.count == 1 && 2 * sm_aligned(bytes) <= builder->slot_bytes) {
        allreduce_by_exchange(builder, bytes);
    } else if (builder->node->height == 1) {
        allreduce_from_owners(builder, &stripes);
    } else {
        sm_reduce(builder, span_in(), own_slot(builder), bytes);
        plan_copy(builder, span_out(), sm_fan_out(builder, 0, bytes), bytes);
    }
}

void sm_barrier(struct builder *builder)
{
    allreduce_by_exchange(builder, 0);
    builder->stage_base += STAGE_FAN_OUT;
}
