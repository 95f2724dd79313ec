#include "bcol/basesmuma/pool.h"

#include "base/status.h"
#include "bcol/basesmuma/export.h"

#include <stdlib.h>
#include <string.h>

enum {
    SLAB_BYTES = 256 << 10,
    BUFFER_ALIGNMENT = 2 * CACHE_LINE,
    MOST_OUTGROWN_CACHE_BYTES = 1 << 20,
    MOST_PREFETCH_BYTES = 16 << 10,
    LOANS_SEARCHED = 4
};

/* The buffers that one team has in a slab. This process may have freed the team since. */
struct sm_loan {
    struct sm_loan *next;
    const struct sm_area *area;
    uint64_t key;
    size_t row_bytes;
    int local_size;
    uint64_t ends[]; /* by local rank: what its `done` must reach */
};

struct sm_slab {
    struct sm_slab *next;
    uint64_t offset;
    size_t bytes;
    uint64_t opened_at; /* what the pool had lent when this last became its current slab */
    struct sm_loan *loans;
};

size_t sm_pool_usual_bytes(size_t cache_bytes)
{
    return cache_bytes <= MOST_OUTGROWN_CACHE_BYTES ? 2 * cache_bytes : 0;
}

void sm_pool_open(struct sm_pool *pool, struct sm_arena *arena, int local_size, size_t cache_bytes,
                  bool threads)
{
    *pool = (struct sm_pool){.arena = arena,
                             .least_bytes = sm_pool_usual_bytes(cache_bytes) / 4 * 3,
                             .local_size = local_size,
                             .lock = lock_new(threads)};
}

static void free_loans(struct sm_loan *loan)
{
    for (struct sm_loan *next; loan; loan = next) {
        next = loan->next;
        free(loan);
    }
}

void sm_pool_close(struct sm_pool *pool)
{
    struct sm_slab *slab = pool->current ? pool->current->next : NULL;
    for (struct sm_slab *next; slab; slab = next) {
        next = slab == pool->current ? NULL : slab->next;
        free_loans(slab->loans);
        free(slab);
    }
    free_loans(pool->spare_loans);
}

/* ---- Slabs ---- */

/* If the area has gone to another team, `done` may say anything, but the loan is over anyway. */
static bool is_over(const struct sm_loan *loan)
{
    if (atomic_load_explicit(&loan->area->key, memory_order_acquire) != loan->key)
        return true;
    for (int local = 0; local < loan->local_size; local++) {
        const char *row = (const char *)loan->area + (size_t)local * loan->row_bytes;
        if (loan->ends[local] && sm_row_finished(row) < loan->ends[local])
            return false;
    }
    return true;
}

static bool is_free(struct sm_pool *pool, struct sm_slab *slab)
{
    for (struct sm_loan *loan; (loan = slab->loans) && is_over(loan);) {
        slab->loans = loan->next;
        loan->next = pool->spare_loans;
        pool->spare_loans = loan;
    }
    return !slab->loans;
}

static struct sm_slab *find_free(struct sm_pool *pool, size_t bytes)
{
    struct sm_slab *slab = pool->current;
    do {
        slab = slab->next;
        if (slab->bytes >= bytes && pool->lent - slab->opened_at >= pool->least_bytes &&
            is_free(pool, slab))
            return slab;
    } while (slab != pool->current);
    return NULL;
}

/* Sizes double, so that ever larger calls leave few slabs behind. */
static strata_status add_slab(struct sm_pool *pool, size_t wanted, struct sm_slab **added)
{
    size_t bytes = SLAB_BYTES;
    uint64_t offset;
    while (bytes < wanted)
        bytes *= 2;
    TRY(sm_arena_allocate(pool->arena, bytes, &offset));
    TRY(sm_reserve(sm_arena_at(pool->arena, offset), bytes));
    struct sm_slab *slab = *added = malloc(sizeof *slab);
    if (!slab)
        return FAIL_NO_MEMORY("a shared buffer");
    *slab = (struct sm_slab){pool->current ? pool->current->next : slab, offset, bytes, 0, NULL};
    if (pool->current)
        pool->current->next = slab;
    return STRATA_OK;
}

static strata_status next_slab(struct sm_pool *pool, size_t bytes)
{
    struct sm_slab *slab = pool->current ? find_free(pool, bytes) : NULL;
    if (!slab)
        TRY(add_slab(pool, bytes, &slab));
    pool->current = slab;
    slab->opened_at = pool->lent;
    pool->used = pool->prefetched = 0;
    return STRATA_OK;
}

/* ---- Buffers ---- */

static struct sm_loan *loan_for(struct sm_pool *pool, const struct sm_ring *ring)
{
    uint64_t key = atomic_load_explicit(&ring->area->key, memory_order_relaxed);
    struct sm_loan *loan = pool->current->loans;
    for (int i = 0; loan && i < LOANS_SEARCHED; i++, loan = loan->next)
        if (loan->key == key)
            return loan;
    loan = pool->spare_loans;
    if (loan)
        pool->spare_loans = loan->next;
    else
        loan = malloc(sizeof *loan + (size_t)pool->local_size * sizeof *loan->ends);
    if (!loan)
        return NULL;
    *loan =
        (struct sm_loan){pool->current->loans, ring->area, key, ring->row_bytes, ring->local_size};
    memset(loan->ends, 0, (size_t)ring->local_size * sizeof *loan->ends);
    return pool->current->loans = loan;
}

static strata_status take(struct sm_pool *pool, const struct sm_ring *ring, size_t bytes,
                          uint64_t *offset)
{
    if (!pool->current || pool->used + bytes > pool->current->bytes)
        TRY(next_slab(pool, bytes));
    struct sm_loan *loan = loan_for(pool, ring);
    if (!loan)
        return FAIL_NO_MEMORY("a shared buffer");
    for (int local = 0; local < ring->local_size; local++)
        if (local == ring->local_rank || ring->readers[local] == ring->next)
            loan->ends[local] = ring->next;
    *offset = pool->current->offset + pool->used;
    pool->used += bytes;
    pool->lent += bytes;
    pool->expected = min_size(bytes, MOST_PREFETCH_BYTES);
    return STRATA_OK;
}

strata_status sm_pool_take(struct sm_pool *pool, const struct sm_ring *ring, size_t bytes,
                           uint64_t *offset)
{
    lock_take(&pool->lock);
    strata_status status = take(pool, ring, round_up(bytes, BUFFER_ALIGNMENT), offset);
    lock_release(&pool->lock);
    return status;
}

#ifdef __x86_64__
__attribute__((target("prfchw")))
#endif
void sm_pool_prefetch(struct sm_pool *pool, size_t bytes)
{
    if (!sm_export_is_plain() || !lock_try(&pool->lock))
        return;
    if (pool->current && pool->prefetched < pool->used + pool->expected) {
        const char *slab = sm_arena_at(pool->arena, pool->current->offset);
        size_t at = max_size(pool->prefetched, pool->used);
        size_t end =
            min_size(min_size(pool->used + pool->expected, pool->current->bytes), at + bytes);
        for (; at < end; at += CACHE_LINE)
            __builtin_prefetch(slab + at, 1);
        pool->prefetched = at;
    }
    lock_release(&pool->lock);
}
