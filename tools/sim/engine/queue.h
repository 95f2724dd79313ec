/* The states that can go on, earliest first. */
#ifndef ENGINE_QUEUE_H
#define ENGINE_QUEUE_H

#include <stddef.h>

struct fragment_state;

/* All zero is empty. */
struct queue {
    struct queued *heap;
    size_t count, room;
};

void queue_push(struct queue *queue, struct fragment_state *state);

/* NULL if it is empty. */
struct fragment_state *queue_pop(struct queue *queue);

void queue_free(struct queue *queue);

#endif
