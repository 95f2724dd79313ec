#include "engine/queue.h"

#include "common/tool.h"
#include "engine/run.h"

struct queued {
    double time;
    uint64_t order; /* settles ties, so that a run is the same every time */
    struct fragment_state *state;
};

static bool precedes(const struct queued *a, const struct queued *b)
{
    return a->time < b->time || (a->time == b->time && a->order < b->order);
}

void queue_push(struct queue *queue, struct fragment_state *state)
{
    struct queued item = {ready_at(state),
                          (uint64_t)state->flight->index << 32 | (uint64_t)state->rank, state};
    if (queue->count == queue->room) {
        queue->room = 2 * queue->room + 64;
        queue->heap = resize(queue->heap, queue->room, sizeof item);
    }
    size_t at = queue->count++;
    for (; at > 0 && precedes(&item, &queue->heap[(at - 1) / 2]); at = (at - 1) / 2)
        queue->heap[at] = queue->heap[(at - 1) / 2];
    queue->heap[at] = item;
}

struct fragment_state *queue_pop(struct queue *queue)
{
    if (queue->count == 0)
        return NULL;
    struct queued *heap = queue->heap;
    struct fragment_state *first = heap[0].state;
    struct queued last = heap[--queue->count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < queue->count; at = child) {
        child += child + 1 < queue->count && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return first;
}

void queue_free(struct queue *queue)
{
    free(queue->heap);
    *queue = (struct queue){0};
}
