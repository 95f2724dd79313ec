/* The arena: all the memory that the ranks of a world share on one machine.
 *
 * It is one segment that only grows. Any rank allocates from its end, and tells others by offset.
 * Each process maps it in extents that double in size, so the number of mappings is the logarithm
 * of the bytes, whatever the number of teams.
 *
 * A team's members find their common area by a key, in a table at the arena's start. Whoever comes
 * first allocates it, so nobody waits for anybody. */
#ifndef BCOL_BASESMUMA_ARENA_H
#define BCOL_BASESMUMA_ARENA_H

#include "base/lock.h"
#include "base/util.h"
#include "bcol/basesmuma/segment.h"

#include <stdatomic.h>

enum { SM_FIRST_EXTENT_BITS = 20, SM_EXTENTS = 28 };

struct sm_arena {
    const _Atomic uint64_t *size; /* the segment's, in shared memory */
    _Atomic uint64_t mapped;
    char *extents[SM_EXTENTS];
    struct sm_segment segment;
    struct lock mapping;
};

#define SM_NO_ARENA ((struct sm_arena){.segment = SM_PRIVATE_SEGMENT})

/* Start from SM_NO_ARENA. One rank creates the arena, which is `shared` unless it is alone. The
 * others put its descriptor in their `segment`, and attach. sm_arena_close is due even after a
 * failure. */
strata_status sm_arena_create(struct sm_arena *arena, bool threads, bool shared);
strata_status sm_arena_attach(struct sm_arena *arena, bool threads);
void sm_arena_close(struct sm_arena *arena);

/* Whole pages of zeros, which are never freed and are not yet reserved. No offset is 0. */
strata_status sm_arena_allocate(struct sm_arena *arena, size_t bytes, uint64_t *offset);

strata_status sm_arena_map_rest(struct sm_arena *arena);

/* Maps what other ranks have allocated. It is due before sm_arena_at on an offset of theirs. */
static inline strata_status sm_arena_catch_up(struct sm_arena *arena)
{
    bool current = atomic_load_explicit(arena->size, memory_order_relaxed) ==
                   atomic_load_explicit(&arena->mapped, memory_order_acquire);
    return LIKELY(current) ? STRATA_OK : sm_arena_map_rest(arena);
}

static inline int sm_extent_holding(uint64_t offset)
{
    return 63 - __builtin_clzll(offset >> (SM_FIRST_EXTENT_BITS - 1) | 1);
}

static inline uint64_t sm_extent_start(int extent)
{
    return extent ? UINT64_C(1) << (SM_FIRST_EXTENT_BITS - 1 + extent) : 0;
}

static inline char *sm_arena_at(const struct sm_arena *arena, uint64_t offset)
{
    int extent = sm_extent_holding(offset);
    return arena->extents[extent] + (offset - sm_extent_start(extent));
}

/* ---- Areas that ranks find by a key ---- */

/* What the table knows of an area. It lies at the area's start, where its user leaves room. */
struct sm_area {
    _Atomic uint64_t key; /* changes when the last holder has left */
    uint64_t offset, next;
    uint32_t holders, awaited;
    bool recycled; /* all its pages are reserved; of a new area, only the first is */
};

struct sm_area_size {
    int rows;
    size_t row_bytes; /* whole pages */
};

/* Finds or makes the area that has this key and size. It lasts until `ranks` have joined it, and
 * all who joined have left. It starts as zeros, or as one with the same rows was recycled. */
strata_status sm_area_join(struct sm_arena *arena, uint64_t key, struct sm_area_size size,
                           int ranks, struct sm_area **area);

/* Returns true on the last rank to leave. That one zeroes what must start so, and recycles it. */
bool sm_area_leave(struct sm_arena *arena, struct sm_area *area);
void sm_area_recycle(struct sm_arena *arena, struct sm_area *area, struct sm_area_size size);

#endif
