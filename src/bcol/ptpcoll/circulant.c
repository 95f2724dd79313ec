/* Reduce-scatter and allgather on a circulant graph, bandwidth-optimal at any group size.
 *
 * A member answers for a run of blocks that starts at its own. A round of reduce-scatter cuts that
 * run into `radix` parts, keeps the first, and sends each other part to the member at its start,
 * for whom it is the first. Allgather is the same rounds backwards. No member is left over, so
 * there are no extras. The radix 2 case is described by J. L. Traeff, "Optimal, non-pipelined
 * reduce-scatter and allreduce algorithms" (2024). */
#include "bcol/ptpcoll/ptpcoll.h"

struct round {
    int before, kept; /* the length of the run */
    int parts;        /* sent away, of which only the last may be shorter than `kept` */
};

static struct round round_from(const struct ptp_group *group, int before)
{
    int kept = (before - 1) / group->radix + 1;
    return (struct round){before, kept, (before - 1) / kept};
}

static int part_length(struct round round, int part)
{
    return min_int(round.kept, round.before - part * round.kept);
}

/* The bytes in the first `count` blocks of this member's run. */
static size_t run_bytes(const struct ptp_group *group, const struct ptp_blocks *blocks, int count)
{
    int end = group->me + count;
    size_t wrapped = end > group->size ? ptp_block_start(group, blocks, end - group->size) : 0;
    return ptp_block_start(group, blocks, min_int(end, group->size)) -
           ptp_block_start(group, blocks, group->me) + wrapped;
}

/* A part arrives in one piece of scratch, though in two messages if it wraps. */
static void receive_part(const struct ptp_group *group, const struct ptp_blocks *blocks,
                         struct round round, int part, struct span scratch)
{
    int sender = ptp_rank(group, group->me - part * round.kept);
    int length = part_length(round, part);
    size_t head = run_bytes(group, blocks, min_int(length, group->size - group->me));
    size_t tail = run_bytes(group, blocks, length) - head;
    if (head)
        plan_receive(group->builder, sender, scratch, head);
    if (tail)
        plan_receive(group->builder, sender, span_at(scratch, head), tail);
}

struct arrivals {
    struct span own; /* laid out as the area */
    struct span scratch;
    size_t stride;
};

/* Reduces blocks `first` to `end` of the run, which do not wrap and which the same parts cover. */
static void reduce_blocks(const struct ptp_group *group, const struct ptp_blocks *blocks,
                          struct round round, const struct arrivals *arrivals, int first, int end)
{
    size_t in_area = ptp_block_start(group, blocks, wrap(group->me + first, group->size));
    size_t in_run = run_bytes(group, blocks, first);
    int lowest_sender = min_int(round.parts, group->me / round.kept);
    for (int turn = 0; turn <= round.parts; turn++) {
        int part = wrap(lowest_sender - turn, round.parts + 1);
        if (part == 0)
            plan_operand(group->builder, span_at(arrivals->own, in_area));
        else if (first < part_length(round, part))
            plan_operand(group->builder, span_at(arrivals->scratch,
                                                 (size_t)(part - 1) * arrivals->stride + in_run));
    }
    plan_reduce(group->builder, span_at(blocks->area, in_area),
                run_bytes(group, blocks, end) - in_run);
}

static void reduce_scatter_round(const struct ptp_group *group, const struct ptp_blocks *blocks,
                                 struct round round, struct span in)
{
    struct builder *builder = group->builder;
    size_t scratch_before = builder->scratch_used;
    struct ptp_blocks source = {in, blocks->layout, blocks->bytes};
    struct arrivals arrivals = {.own = in, .stride = run_bytes(group, blocks, round.kept)};
    arrivals.scratch = plan_scratch(builder, (size_t)round.parts * arrivals.stride);
    for (int part = 1; part <= round.parts; part++) {
        int receiver = group->me + part * round.kept;
        receive_part(group, blocks, round, part,
                     span_at(arrivals.scratch, (size_t)(part - 1) * arrivals.stride));
        ptp_send_blocks(group, receiver, &source, receiver, part_length(round, part));
    }
    plan_wait(builder);

    int shortest = part_length(round, round.parts);
    int lap = group->size - group->me;
    for (int first = 0, end; first < round.kept; first = end) {
        end = first < shortest ? shortest : round.kept;
        if (first < lap)
            end = min_int(end, lap);
        reduce_blocks(group, blocks, round, &arrivals, first, end);
    }
    builder->scratch_used = scratch_before;
}

void ptp_reduce_scatter(const struct ptp_group *group, struct span in,
                        const struct ptp_blocks *blocks)
{
    for (int run = group->size; run > 1; in = blocks->area) {
        struct round round = round_from(group, run);
        reduce_scatter_round(group, blocks, round, in);
        run = round.kept;
    }
}

static void allgather_round(const struct ptp_group *group, const struct ptp_blocks *blocks,
                            struct round round, bool root_has_all)
{
    for (int part = 1; part <= round.parts; part++) {
        int ahead = group->me + part * round.kept;
        int behind = wrap(group->me - part * round.kept, group->size);
        if (!root_has_all || group->me != group->root)
            ptp_receive_blocks(group, ahead, blocks, ahead, part_length(round, part));
        if (!root_has_all || behind != group->root)
            ptp_send_blocks(group, behind, blocks, group->me, part_length(round, part));
    }
    plan_wait(group->builder);
}

void ptp_allgather(const struct ptp_group *group, const struct ptp_blocks *blocks,
                   bool root_has_all)
{
    struct round rounds[32];
    int count = 0;
    for (int run = group->size; run > 1; run = rounds[count++].kept)
        rounds[count] = round_from(group, run);
    plan_wait(group->builder);
    while (count > 0)
        allgather_round(group, blocks, rounds[--count], root_has_all);
}
