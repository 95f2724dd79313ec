/* A process's pool of buffers in the arena, for data that is too large for a slot.
 *
 * All the process's teams draw on it, a buffer for each fragment. Buffers are cut one after another
 * from a circle of slabs. On an EPYC, writing a line that its last reader still holds is four times
 * as slow. So one and a half times a core's own cache is lent before a slab comes round again. With
 * the larger cache of a Xeon that only evicts the program's data, so there the circle is as small
 * as the readers allow.
 *
 * A slab is used again once the owner and the readers of each buffer in it have finished that
 * fragment, or all have freed the team. The pool never waits for that, since a late reader on one
 * team would then hold up another. It grows instead, by what the rings let a rank run ahead. */
#ifndef BCOL_BASESMUMA_POOL_H
#define BCOL_BASESMUMA_POOL_H

#include "bcol/basesmuma/ring.h"

struct sm_pool {
    struct sm_arena *arena;
    struct sm_slab *current; /* the oldest follows it */
    size_t used;             /* of the current slab */
    size_t prefetched;       /* up to here in it */
    size_t expected;         /* the next buffer's bytes, as far as they are worth prefetching */
    uint64_t lent;           /* the bytes of all buffers so far */
    size_t least_bytes;      /* to be lent before a slab comes round again */
    struct sm_loan *spare_loans;
    int local_size; /* of the world */
    struct lock lock;
};

/* About the size of the circle. `cache_bytes` is that of a core's own cache. */
size_t sm_pool_usual_bytes(size_t cache_bytes);

void sm_pool_open(struct sm_pool *pool, struct sm_arena *arena, int local_size, size_t cache_bytes,
                  bool threads);
void sm_pool_close(struct sm_pool *pool);

/* Finds a buffer for the fragment that took the ring's latest slots, once its readers are named. */
strata_status sm_pool_take(struct sm_pool *pool, const struct sm_ring *ring, size_t bytes,
                           uint64_t *offset);

/* Brings up to `bytes` more of the next buffer into this core's cache, ready to be written. A rank
 * does it between polls and after a call, so that its next copy need not wait for each line. */
enum { SM_PREFETCH_IN_WAIT = 1 << 10, SM_PREFETCH_AFTER_CALL = 4 << 10 };
void sm_pool_prefetch(struct sm_pool *pool, size_t bytes);

#endif
