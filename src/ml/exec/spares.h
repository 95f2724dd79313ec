/* A few used objects of one kind, which the process keeps so that its next calls allocate nothing,
 * whichever team makes them. */
#ifndef ML_EXEC_SPARES_H
#define ML_EXEC_SPARES_H

#include "base/lock.h"

enum { MOST_SPARES = 4 };

struct spares {
    int count;
    void *items[MOST_SPARES];
    struct lock lock;
};

/* NULL if there is none. */
static inline void *spares_take(struct spares *spares)
{
    lock_take(&spares->lock);
    void *item = spares->count ? spares->items[--spares->count] : NULL;
    lock_release(&spares->lock);
    return item;
}

/* Returns false if there are enough, and the caller is to free it. */
static inline bool spares_keep(struct spares *spares, void *item)
{
    lock_take(&spares->lock);
    bool kept = spares->count < MOST_SPARES;
    if (kept)
        spares->items[spares->count++] = item;
    lock_release(&spares->lock);
    return kept;
}

#endif
