#include "bcol/builder.h"

#include "base/util.h"

#include <stdlib.h>

void plan_free(struct plan *plan)
{
    free(plan->steps);
    free(plan->operands);
    free(plan->readers);
    *plan = (struct plan){0};
}

/* Returns the array, moved if it had to grow to take one more item. */
static void *with_room(struct builder *builder, void *array, int count, int *room, size_t item)
{
    if (count < *room || builder->failed)
        return array;
    int doubled = max_int(2 * *room, 4);
    void *grown = realloc(array, (size_t)doubled * item);
    if (!grown) {
        builder->failed = true;
        return array;
    }
    *room = doubled;
    return grown;
}

void plan_step(struct builder *builder, struct step step)
{
    struct plan *plan = &builder->plan;
    plan->steps =
        with_room(builder, plan->steps, plan->step_count, &builder->step_room, sizeof step);
    if (!builder->failed)
        plan->steps[plan->step_count++] = step;
}

static bool same_buffer(struct span a, struct span b)
{
    return a.space == b.space && a.rank == b.rank;
}

static bool same_span(struct span a, struct span b)
{
    return same_buffer(a, b) && a.offset == b.offset;
}

/* Evenly spaced copies become one step, so that a plan need not grow with the team. */
static bool extend_copy(struct step *last, struct span to, struct span from, size_t bytes)
{
    if (last->kind != STEP_COPY || !same_buffer(last->to, to) || !same_buffer(last->from, from))
        return false;
    ptrdiff_t to_gap = (ptrdiff_t)(to.offset - last->to.offset);
    ptrdiff_t from_gap = (ptrdiff_t)(from.offset - last->from.offset);
    if (last->count == 1 && to_gap == from_gap && to_gap == (ptrdiff_t)last->bytes) {
        last->bytes += bytes;
        return true;
    }
    if (last->bytes != bytes)
        return false;
    if (last->count == 1) {
        last->to_stride = to_gap;
        last->from_stride = from_gap;
    }
    if (to_gap != last->to_stride * last->count || from_gap != last->from_stride * last->count)
        return false;
    last->count++;
    return true;
}

void plan_copy(struct builder *builder, struct span to, struct span from, size_t bytes)
{
    struct plan *plan = &builder->plan;
    if (bytes == 0 || same_span(to, from))
        return;
    if (plan->step_count && extend_copy(&plan->steps[plan->step_count - 1], to, from, bytes))
        return;
    plan_step(builder,
              (struct step){.kind = STEP_COPY, .to = to, .from = from, .bytes = bytes, .count = 1});
}

void plan_operand(struct builder *builder, struct span operand)
{
    struct plan *plan = &builder->plan;
    plan->operands = with_room(builder, plan->operands, plan->operand_count, &builder->operand_room,
                               sizeof operand);
    if (builder->failed)
        return;
    plan->operands[plan->operand_count++] = operand;
    builder->pending_operands++;
}

void plan_reduce(struct builder *builder, struct span to, size_t bytes)
{
    struct plan *plan = &builder->plan;
    int count = builder->pending_operands;
    int first = plan->operand_count - count;
    builder->pending_operands = 0;
    if (bytes == 0 || count == 0 || (count == 1 && same_span(to, plan->operands[first]))) {
        plan->operand_count = first;
        return;
    }
    plan->most_operands = max_int(plan->most_operands, count);
    plan_step(
        builder,
        (struct step){
            .kind = STEP_REDUCE, .to = to, .bytes = bytes, .first_operand = first, .count = count});
}

void plan_divide(struct builder *builder, struct span data, size_t bytes)
{
    if (bytes)
        plan_step(builder, (struct step){.kind = STEP_DIVIDE, .to = data, .bytes = bytes});
}

void plan_share(struct builder *builder, int reader)
{
    struct plan *plan = &builder->plan;
    if (reader == builder->rank)
        return;
    for (int i = 0; i < plan->reader_count; i++)
        if (plan->readers[i] == reader)
            return;
    plan->readers =
        with_room(builder, plan->readers, plan->reader_count, &builder->reader_room, sizeof reader);
    if (!builder->failed)
        plan->readers[plan->reader_count++] = reader;
}

void plan_publish(struct builder *builder, int stage)
{
    if (builder->plan.reader_count)
        plan_step(builder,
                  (struct step){.kind = STEP_PUBLISH, .stage = builder->stage_base + stage});
}

void plan_await(struct builder *builder, int peer, int stage)
{
    if (peer != builder->rank)
        plan_step(
            builder,
            (struct step){.kind = STEP_AWAIT, .peer = peer, .stage = builder->stage_base + stage});
}

static void emit_transfer(struct builder *builder, struct step step)
{
    plan_step(builder, step);
    builder->pending_transfers++;
    builder->plan.most_transfers =
        max_int(builder->plan.most_transfers, builder->pending_transfers);
}

void plan_send(struct builder *builder, int peer, struct span from, size_t bytes)
{
    emit_transfer(builder,
                  (struct step){.kind = STEP_SEND, .peer = peer, .from = from, .bytes = bytes});
}

void plan_receive(struct builder *builder, int peer, struct span to, size_t bytes)
{
    emit_transfer(builder,
                  (struct step){.kind = STEP_RECEIVE, .peer = peer, .to = to, .bytes = bytes});
}

void plan_wait(struct builder *builder)
{
    if (builder->pending_transfers)
        plan_step(builder, (struct step){.kind = STEP_WAIT});
    builder->pending_transfers = 0;
}

struct span plan_scratch(struct builder *builder, size_t bytes)
{
    struct span span = {.space = SPACE_SCRATCH, .offset = builder->scratch_used};
    builder->scratch_used += round_up(bytes, CACHE_LINE);
    builder->plan.scratch_bytes = max_size(builder->plan.scratch_bytes, builder->scratch_used);
    return span;
}

static bool is_transfer(const struct step *step)
{
    return step->kind == STEP_SEND || step->kind == STEP_RECEIVE;
}

static int compare_transfers(const void *left, const void *right)
{
    const struct step *a = *(struct step *const *)left;
    const struct step *b = *(struct step *const *)right;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->peer != b->peer)
        return a->peer < b->peer ? -1 : 1;
    return (a > b) - (a < b);
}

/* Counts the messages to and from each peer, which gives every one a tag of its own. */
static void number_channels(struct builder *builder)
{
    struct plan *plan = &builder->plan;
    struct step **transfers = malloc((size_t)plan->step_count * sizeof(struct step *));
    size_t count = 0;
    if (!transfers) {
        builder->failed = true;
        return;
    }
    for (int i = 0; i < plan->step_count; i++)
        if (is_transfer(&plan->steps[i]))
            transfers[count++] = &plan->steps[i];
    qsort(transfers, count, sizeof(struct step *), compare_transfers);
    for (size_t i = 1; i < count; i++) {
        const struct step *before = transfers[i - 1];
        if (before->kind == transfers[i]->kind && before->peer == transfers[i]->peer)
            transfers[i]->channel = before->channel + 1;
    }
    free(transfers);
}

bool plan_finish(struct builder *builder, struct plan *plan)
{
    if (builder->plan.most_transfers && !builder->failed)
        number_channels(builder);
    plan_wait(builder);
    if (builder->failed)
        plan_free(&builder->plan);
    *plan = builder->plan;
    return !builder->failed;
}
