/* Recursive exchanges of whole vectors, which take the fewest rounds. */
#include "bcol/ptpcoll/ptpcoll.h"

/* Members whose numbers differ in one digit swap their partial results. All of them then reduce
 * the same operands in the same order, and so hold the same bits. */
static void exchange_digit(const struct ptp_group *group, int weight, int digits, struct span in,
                           struct span out, size_t bytes)
{
    struct builder *builder = group->builder;
    size_t scratch_before = builder->scratch_used;
    int own = group->me / weight % digits;
    for (int digit = 0; digit < digits; digit++) {
        struct span partial = digit == own ? in : plan_scratch(builder, bytes);
        plan_operand(builder, partial);
        if (digit != own)
            plan_receive(builder, ptp_rank(group, group->me + (digit - own) * weight), partial,
                         bytes);
    }
    for (int turn = 1; turn < digits; turn++)
        plan_send(builder, ptp_rank(group, group->me + (wrap(own + turn, digits) - own) * weight),
                  in, bytes);
    plan_wait(builder);
    plan_reduce(builder, out, bytes);
    builder->scratch_used = scratch_before;
}

static void hand_to_proxy(struct builder *builder, int proxy, struct span in, struct span out,
                          size_t bytes)
{
    plan_send(builder, proxy, in, bytes);
    plan_wait(builder);
    plan_receive(builder, proxy, out, bytes);
    plan_wait(builder);
}

static void take_from_extra(struct builder *builder, int extra, struct span in, struct span out,
                            size_t bytes)
{
    struct span theirs = plan_scratch(builder, bytes);
    plan_receive(builder, extra, theirs, bytes);
    plan_wait(builder);
    plan_operand(builder, in);
    plan_operand(builder, theirs);
    plan_reduce(builder, out, bytes);
}

void ptp_allreduce(const struct ptp_group *group, struct span in, struct span out, size_t bytes)
{
    int core = exchange_core(group->radix, group->size);
    bool is_proxy = group->me + core < group->size;
    if (group->me >= core) {
        hand_to_proxy(group->builder, ptp_rank(group, group->me - core), in, out, bytes);
        return;
    }
    if (is_proxy) {
        take_from_extra(group->builder, ptp_rank(group, group->me + core), in, out, bytes);
        in = out;
    }
    for (int weight = 1; weight < core; in = out) {
        int digits = min_int(group->radix, core / weight);
        exchange_digit(group, weight, digits, in, out, bytes);
        weight *= digits;
    }
    if (is_proxy)
        plan_send(group->builder, ptp_rank(group, group->me + core), out, bytes);
}

static void prepend(struct builder *builder, struct span earlier, struct span partial, size_t bytes)
{
    plan_operand(builder, earlier);
    plan_operand(builder, partial);
    plan_reduce(builder, partial, bytes);
}

void ptp_exscan(const struct ptp_group *group, struct span total, struct span prefix, size_t bytes)
{
    struct builder *builder = group->builder;
    struct span later_rounds = plan_scratch(builder, bytes);
    for (int reach = 1; reach < group->size; reach *= 2) {
        struct span earlier = reach == 1 ? prefix : later_rounds;
        if (group->me + reach < group->size)
            plan_send(builder, ptp_rank(group, group->me + reach), total, bytes);
        if (reach > group->me)
            continue;
        plan_receive(builder, ptp_rank(group, group->me - reach), earlier, bytes);
        plan_wait(builder);
        if (reach > 1)
            prepend(builder, earlier, prefix, bytes);
        if (group->me + 2 * reach < group->size)
            prepend(builder, earlier, total, bytes);
    }
}
