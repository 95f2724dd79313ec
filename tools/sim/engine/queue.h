/* The cursors that can go on, earliest first. */
#ifndef ENGINE_QUEUE_H
#define ENGINE_QUEUE_H

#include <stddef.h>

struct cursor;

/* All zero is empty. */
struct queue {
    struct queued *heap;
    size_t count, room;
};

void queue_push(struct queue *queue, struct cursor *cursor);

/* NULL if it is empty. */
struct cursor *queue_pop(struct queue *queue);

void queue_free(struct queue *queue);

#endif
