/* The table in which a rank shows its local peers the blocks of a v-call.
 *
 *     stamp, count | entry 0, 1, ... | short blocks, and the counters and windows of long ones
 */
#ifndef ML_EXEC_VCALL_TABLE_H
#define ML_EXEC_VCALL_TABLE_H

#include "ml/exec/exec.h"

/* A rank's flag first shows its own blocks, and on a leader then those that it has received. */
enum { STAGE_BLOCKS = 1, STAGE_FORWARDED = 2 };

enum { MOST_EAGER_BYTES = 8192 };

struct entry {
    uint64_t length;
    uint32_t at;  /* of the block or its stream, from the table */
    uint32_t key; /* the receiver and the edge */
};

struct table {
    /* A rank that wrongly expects a block is not a reader, so the table may be reused under it. The
     * stamp in the upper half tells it so. */
    _Atomic uint64_t stamp_and_count;
    struct entry entries[];
};

/* The longest block that follows the table whole. */
static inline size_t table_eager_bytes(const struct exec *exec)
{
    return min_size(exec->group->topology.settings.buffer_size, MOST_EAGER_BYTES);
}

static inline size_t vcall_padded(size_t bytes) { return (bytes + 7) & ~(size_t)7; }

static inline size_t table_bytes(size_t entries)
{
    return sizeof(struct table) + entries * sizeof(struct entry);
}

static inline uint32_t table_key(int local, int edge)
{
    return (uint32_t)local << 16 | (uint32_t)edge;
}

static inline uint64_t table_stamp(uint64_t stamp)
{
    return (stamp ^ stamp << 32) & ~(uint64_t)UINT32_MAX;
}

/* Where the short blocks start. If they do not fit in the flag's cache line they keep off it, and
 * are written before the table, for the reason that sm_set_buffer gives. */
static inline size_t table_blocks_at(size_t entries, size_t block_bytes)
{
    size_t at = table_bytes(entries);
    return at + block_bytes <= SM_INLINE_BYTES ? at : max_size(at, SM_INLINE_BYTES);
}

static inline bool table_fits_slot(size_t bytes)
{
    return bytes <= SM_SLOT_BYTES - SM_INLINE_OFFSET;
}

struct table_room {
    char *data;
    uint64_t buffer; /* for sm_set_buffer; 0 if it is in the slot */
};

/* Finds room in this rank's slot, or else in a buffer, for which the readers must be named. */
static inline strata_status table_find_room(struct exec *exec, char *slot, size_t bytes,
                                            struct table_room *room)
{
    *room = (struct table_room){slot + SM_INLINE_OFFSET, 0};
    if (LIKELY(table_fits_slot(bytes)))
        return STRATA_OK;
    TRY(sm_pool_take(&exec->context->pool, &exec->ring, SM_INLINE_OFFSET + bytes, &room->buffer));
    room->data = sm_arena_at(&exec->context->arena, room->buffer) + SM_INLINE_OFFSET;
    return STRATA_OK;
}

/* Whether a local rank has published, for a reader that expects a block of `bytes`. */
static inline bool table_poll(const char *slot, uint64_t stamp, size_t bytes)
{
    bool trails = table_bytes(1) + bytes > SM_INLINE_BYTES && bytes <= SM_SMALL_BYTES;
    return sm_poll(slot, stamp, STAGE_BLOCKS, trails ? bytes : 0);
}

/* The room of a local rank that has published. */
static inline strata_status table_room_of(struct exec *exec, char *slot, char **room)
{
    uint64_t offset = sm_buffer_of(slot);
    *room = slot + SM_INLINE_OFFSET;
    if (LIKELY(!offset))
        return STRATA_OK;
    TRY(sm_arena_catch_up(&exec->context->arena));
    *room = sm_arena_at(&exec->context->arena, offset) + SM_INLINE_OFFSET;
    return STRATA_OK;
}

/* Due before the entries are written. */
static inline void table_begin(struct table *table, uint64_t stamp, size_t entries)
{
    atomic_store_explicit(&table->stamp_and_count, table_stamp(stamp) | entries,
                          memory_order_relaxed);
    atomic_thread_fence(memory_order_release);
}

/* Its length is 0 if there is none. If all ranks have a block, the first or second guess is right.
 */
static inline struct entry table_find(const struct table *table, uint64_t stamp, int local,
                                      int edge)
{
    uint64_t head = atomic_load_explicit(&table->stamp_and_count, memory_order_relaxed);
    uint64_t count = head ^ table_stamp(stamp);
    uint32_t key = table_key(local, edge);
    size_t guess = min_size((size_t)local + 1, count);
    for (size_t tried = 0; count <= UINT32_MAX && tried < count; tried++) {
        guess = (guess ? guess : count) - 1;
        struct entry entry = table->entries[guess];
        if (entry.key != key)
            continue;
        atomic_thread_fence(memory_order_acquire);
        if (atomic_load_explicit(&table->stamp_and_count, memory_order_relaxed) == head)
            return entry;
    }
    return (struct entry){0};
}

#endif
