#include "bcol/basesmuma/arena.h"

#include "base/status.h"

#include <errno.h>
#include <sys/mman.h>

enum { BUCKETS = 1000 };

/* The start of the arena. The mutex is held for a few instructions at a time, and outlives a holder
 * that dies: every change under it takes effect with one store. */
struct table {
    _Atomic uint64_t size;
    _Alignas(2 * CACHE_LINE) pthread_mutex_t mutex;
    uint64_t used;
    uint64_t buckets[BUCKETS]; /* chains of areas, by key */
};

static struct table *table_of(const struct sm_arena *arena)
{
    return (struct table *)arena->extents[0];
}

static size_t extent_bytes(int extent)
{
    return sm_extent_start(extent + 1) - sm_extent_start(extent);
}

static void lock_table(struct table *table)
{
    if (pthread_mutex_lock(&table->mutex) == EOWNERDEAD)
        pthread_mutex_consistent(&table->mutex);
}

/* ---- Mapping ---- */

static strata_status map_table(struct sm_arena *arena, bool threads)
{
    TRY(sm_segment_map(&arena->segment, 0, extent_bytes(0), &arena->extents[0]));
    arena->size = &table_of(arena)->size;
    arena->mapped = extent_bytes(0);
    arena->mapping = lock_new(threads);
    return STRATA_OK;
}

strata_status sm_arena_create(struct sm_arena *arena, bool threads, bool shared)
{
    if (shared)
        TRY(sm_segment_create(&arena->segment));
    TRY(sm_segment_grow(&arena->segment, extent_bytes(0)));
    TRY(map_table(arena, threads));
    struct table *table = table_of(arena);
    TRY(sm_reserve(table, sm_whole_pages(sizeof *table)));
    table->size = extent_bytes(0);
    table->used = sm_whole_pages(sizeof *table);

    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    /* Some sandboxes and emulators forbid robust mutexes. */
    if (pthread_mutex_init(&table->mutex, &attributes) != 0) {
        pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_STALLED);
        pthread_mutex_init(&table->mutex, &attributes);
    }
    pthread_mutexattr_destroy(&attributes);
    return STRATA_OK;
}

strata_status sm_arena_attach(struct sm_arena *arena, bool threads)
{
    TRY(map_table(arena, threads));
    return sm_arena_catch_up(arena);
}

void sm_arena_close(struct sm_arena *arena)
{
    for (int extent = 0; extent < SM_EXTENTS && arena->extents[extent]; extent++)
        munmap(arena->extents[extent], extent_bytes(extent));
    sm_segment_close(&arena->segment);
}

strata_status sm_arena_map_rest(struct sm_arena *arena)
{
    strata_status status = STRATA_OK;
    lock_take(&arena->mapping);
    while (status == STRATA_OK && arena->mapped < *arena->size) {
        int extent = sm_extent_holding(arena->mapped);
        status = sm_segment_map(&arena->segment, arena->mapped, extent_bytes(extent),
                                &arena->extents[extent]);
        if (status == STRATA_OK)
            arena->mapped = sm_extent_start(extent + 1);
    }
    lock_release(&arena->mapping);
    return status;
}

/* ---- Allocating ---- */

/* With the table locked. Nothing lies across two extents. */
static strata_status allocate(struct sm_arena *arena, size_t bytes, uint64_t *offset)
{
    struct table *table = table_of(arena);
    uint64_t start = table->used;
    int extent = sm_extent_holding(start);
    bytes = sm_whole_pages(bytes);
    while (start + bytes > sm_extent_start(extent + 1))
        start = sm_extent_start(++extent);
    if (extent >= SM_EXTENTS)
        return FAIL_NO_MEMORY("shared buffers of that size");
    if (table->size < sm_extent_start(extent + 1)) {
        TRY(sm_segment_grow(&arena->segment, sm_extent_start(extent + 1)));
        table->size = sm_extent_start(extent + 1);
    }
    TRY(sm_arena_catch_up(arena));
    table->used = start + bytes;
    *offset = start;
    return STRATA_OK;
}

strata_status sm_arena_allocate(struct sm_arena *arena, size_t bytes, uint64_t *offset)
{
    lock_table(table_of(arena));
    strata_status status = allocate(arena, bytes, offset);
    pthread_mutex_unlock(&table_of(arena)->mutex);
    return status;
}

/* ---- Areas ---- */

/* Areas of equal bytes but other rows are kept apart, as old data in one lies where the other has
 * flags. The keys of spare areas are even and not 0, and those of areas in use are odd. */
static uint64_t spare_key(struct sm_area_size size)
{
    return hash_word(hash_word(0, (uint64_t)size.rows), size.row_bytes) << 2 | 2;
}

static uint64_t key_in_use(uint64_t key, struct sm_area_size size)
{
    return hash_word(key, spare_key(size)) | 1;
}

static struct sm_area *area_at(const struct sm_arena *arena, uint64_t offset)
{
    return (struct sm_area *)sm_arena_at(arena, offset);
}

/* The link that leads to an area with this key, or else the 0 that ends its chain. */
static uint64_t *link_to(const struct sm_arena *arena, uint64_t key)
{
    uint64_t *link = &table_of(arena)->buckets[hash_word(0, key) % BUCKETS];
    while (*link && area_at(arena, *link)->key != key)
        link = &area_at(arena, *link)->next;
    return link;
}

static void file_under(const struct sm_arena *arena, struct sm_area *area, uint64_t key)
{
    uint64_t *link = link_to(arena, key);
    area->key = key;
    area->next = *link;
    atomic_signal_fence(memory_order_release);
    *link = area->offset;
}

static strata_status take_spare(struct sm_arena *arena, struct sm_area_size size,
                                struct sm_area **area)
{
    uint64_t *link = link_to(arena, spare_key(size));
    if (*link) {
        *area = area_at(arena, *link);
        *link = (*area)->next;
        return STRATA_OK;
    }
    uint64_t offset;
    TRY(allocate(arena, (size_t)size.rows * size.row_bytes, &offset));
    *area = area_at(arena, offset);
    TRY(sm_reserve(*area, sm_whole_pages(sizeof **area)));
    (*area)->offset = offset;
    return STRATA_OK;
}

static strata_status join(struct sm_arena *arena, uint64_t key, struct sm_area_size size, int ranks,
                          struct sm_area **joined)
{
    struct sm_area *area;
    TRY(sm_arena_catch_up(arena));
    uint64_t offset = *link_to(arena, key);
    if (offset) {
        area = area_at(arena, offset);
    } else {
        TRY(take_spare(arena, size, &area));
        area->awaited = (uint32_t)ranks;
        file_under(arena, area, key);
    }
    area->holders++;
    area->awaited -= area->awaited > 0;
    *joined = area;
    return STRATA_OK;
}

strata_status sm_area_join(struct sm_arena *arena, uint64_t key, struct sm_area_size size,
                           int ranks, struct sm_area **area)
{
    lock_table(table_of(arena));
    strata_status status = join(arena, key_in_use(key, size), size, ranks, area);
    pthread_mutex_unlock(&table_of(arena)->mutex);
    return status;
}

/* A rank that cannot map the arena's end cannot follow the chains, and leaves the area where it is.
 */
bool sm_area_leave(struct sm_arena *arena, struct sm_area *area)
{
    lock_table(table_of(arena));
    bool last = --area->holders == 0 && area->awaited == 0 && sm_arena_catch_up(arena) == STRATA_OK;
    if (last) {
        *link_to(arena, area->key) = area->next;
        area->key = 0;
    }
    pthread_mutex_unlock(&table_of(arena)->mutex);
    return last;
}

void sm_area_recycle(struct sm_arena *arena, struct sm_area *area, struct sm_area_size size)
{
    lock_table(table_of(arena));
    area->recycled = true;
    if (sm_arena_catch_up(arena) == STRATA_OK)
        file_under(arena, area, spare_key(size));
    pthread_mutex_unlock(&table_of(arena)->mutex);
}
