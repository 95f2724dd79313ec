/* A team's ring of slots on one node, and every atomic that guards it.
 *
 * The team's ranks on the node are its local ranks, numbered from 0. Fragments are numbered alike
 * on all ranks, and fragment n uses slot n modulo the ring's size, of every local rank. Only its
 * owner writes a slot. A large fragment takes several numbers, as it counts for several buffers; if
 * the bank has too few left, those are skipped.
 *
 * A slot has a flag. The owner writes data, then stores the fragment's stamp and a stage in the
 * flag, with release. A reader that loads, with acquire, that stamp and that stage or a later one
 * may read the data. The stamp holds the team's signature of all calls so far, so ranks that
 * disagree about a call never take each other's data. Flags are never reset.
 *
 * Small data lies in the slot itself. Larger data lies in a buffer from its owner's pool (pool.h),
 * and the word after the flag says where.
 *
 * When a rank has finished a fragment it stores the number after it in `done`, with release. Before
 * an owner writes to a bank again, it waits until all who read that bank last time are past it. It
 * seldom has to look: a rank whose flag it has seen in this call has finished all earlier calls.
 *
 * All zeros is the state of a rank that has not started, so one may run ahead of those that have
 * yet to hear of the team.
 *
 *     area:  row of local rank 0, 1, ...
 *     row:   done | status block | slot 0, 1, ...
 *     slot:  flag | where the buffer is | small data
 */
#ifndef BCOL_BASESMUMA_RING_H
#define BCOL_BASESMUMA_RING_H

#include "base/settings.h"
#include "bcol/basesmuma/arena.h"
#include "bcol/plan.h"

enum {
    /* `done` has two cache lines to itself, because CPUs fetch them in pairs. Two more come before
     * it, where the first row has the area's own record. */
    SM_DONE_OFFSET = 2 * CACHE_LINE,
    SM_STATUS_OFFSET = 4 * CACHE_LINE,
    SM_SLOTS_OFFSET = 8192,
    /* For what the layer above wants local peers to be able to read at any time. */
    SM_STATUS_BYTES = SM_SLOTS_OFFSET - SM_STATUS_OFFSET,
    SM_SLOT_BYTES = 512,
    /* Data this small shares the flag's cache line, and arrives in the same transfer. Larger data
     * keeps off it, so that a polling reader does not take the line from the writer. */
    SM_INLINE_OFFSET = 16,
    SM_INLINE_BYTES = CACHE_LINE - SM_INLINE_OFFSET,
    /* Larger data than this goes in a buffer. */
    SM_SMALL_BYTES = SM_SLOT_BYTES - CACHE_LINE
};

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "flags must work across processes");

struct sm_ring {
    uint64_t next;     /* the number of the next fragment */
    int slot;          /* its slot */
    int bank_room;     /* the slots left in the bank being written; 0 until a bank is claimed */
    uint64_t *readers; /* for that bank, by local rank: what `done` must reach before its reuse */
    uint64_t *known_done; /* by local rank */
    _Atomic uint64_t *done;
    char *first_slot; /* of local rank 0 */
    size_t row_bytes, own_row;
    int slots, per_bank;
    int local_size, local_rank;
    int awaited;           /* the local rank that last kept a bank from being claimed */
    uint64_t *all_readers; /* by bank, then local rank */
    struct sm_area *area;
};

size_t sm_row_bytes(const struct team_settings *settings);

/* Who opens a ring, and how the others know it. */
struct sm_ring_name {
    uint64_t key;
    int local_size, local_rank;
    bool late_joiners; /* a rank may open it after all who had it have closed it */
};

/* Start the ring zeroed. sm_ring_close is due even after a failure. */
strata_status sm_ring_open(struct sm_ring *ring, struct sm_arena *arena,
                           const struct team_settings *settings, struct sm_ring_name name);

/* `status_used` is how much of its status block, from the start, this rank may have written. */
void sm_ring_close(struct sm_ring *ring, struct sm_arena *arena, size_t status_used);

static inline char *sm_row(const struct sm_ring *ring, int local)
{
    return (char *)ring->area + (size_t)local * ring->row_bytes;
}

static inline void *sm_status_block(const struct sm_ring *ring, int local)
{
    return sm_row(ring, local) + SM_STATUS_OFFSET;
}

/* ---- Flags ---- */

static inline uint64_t sm_stamp(uint64_t signature, uint64_t fragment)
{
    return (signature & ~(uint64_t)UINT32_MAX) | (uint32_t)(fragment * (STAGE_LAST + 1));
}

static inline void sm_publish(char *slot, uint64_t stamp, int stage)
{
    atomic_store_explicit((_Atomic uint64_t *)slot, stamp + (uint64_t)stage, memory_order_release);
}

static inline bool sm_published(const char *slot, uint64_t stamp, int stage)
{
    uint64_t flag = atomic_load_explicit((const _Atomic uint64_t *)slot, memory_order_acquire);
    return flag - (stamp + (uint64_t)stage) <= (uint64_t)(STAGE_LAST - stage);
}

/* Asking for the data after the flag's line, along with the flag, saves a second trip. */
static inline bool sm_poll(const char *slot, uint64_t stamp, int stage, size_t trailing_bytes)
{
    for (size_t at = 0; at < trailing_bytes; at += CACHE_LINE)
        __builtin_prefetch(slot + CACHE_LINE + at);
    return sm_published(slot, stamp, stage);
}

/* The offset in the arena of the slot's buffer. It is data, best written just before the flag: a
 * reader that polls their cache line takes it from the writer after each store. */
static inline void sm_set_buffer(char *slot, uint64_t offset)
{
    atomic_store_explicit((_Atomic uint64_t *)slot + 1, offset, memory_order_relaxed);
}

static inline uint64_t sm_buffer_of(const char *slot)
{
    return atomic_load_explicit((const _Atomic uint64_t *)slot + 1, memory_order_relaxed);
}

/* ---- Slots ---- */

/* How many slots a fragment takes. */
static inline int sm_width(const struct team_settings *settings, size_t bytes)
{
    return bytes <= settings->buffer_size ? 1 : (int)divide_up(bytes, settings->buffer_size);
}

bool sm_claim_bank(struct sm_ring *ring);

/* Whether the local peers let the next fragment start. */
static inline bool sm_ready(struct sm_ring *ring, int width)
{
    return ring->bank_room >= width || sm_claim_bank(ring);
}

/* Local rank 0's slot for the next fragment. Another rank's is so many rows further on. */
static inline char *sm_next_slot(const struct sm_ring *ring)
{
    return ring->first_slot + (size_t)ring->slot * SM_SLOT_BYTES;
}

static inline void sm_take_slots(struct sm_ring *ring, int count)
{
    ring->next += (uint64_t)count;
    ring->bank_room -= count;
    ring->slot = ring->slot + count == ring->slots ? 0 : ring->slot + count;
}

/* Names a reader of the slots that were taken last. */
static inline void sm_add_reader(struct sm_ring *ring, int local)
{
    ring->readers[local] = ring->next;
}

/* Fragments finish in order. `end` is the number after the fragment's slots. */
static inline void sm_finish(struct sm_ring *ring, uint64_t end)
{
    atomic_store_explicit(ring->done, end, memory_order_release);
}

static inline uint64_t sm_row_finished(const char *row)
{
    return atomic_load_explicit((const _Atomic uint64_t *)(row + SM_DONE_OFFSET),
                                memory_order_acquire);
}

/* The number after the last fragment that a local rank has finished. Any thread may ask. */
static inline uint64_t sm_finished(const struct sm_ring *ring, int local)
{
    return sm_row_finished(sm_row(ring, local));
}

/* Whether a local rank has finished all fragments before `end`. Only the team's driver may ask. */
static inline bool sm_has_finished(struct sm_ring *ring, int local, uint64_t end)
{
    if (ring->known_done[local] < end)
        ring->known_done[local] = sm_finished(ring, local);
    return ring->known_done[local] >= end;
}

static inline void cpu_relax(void)
{
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

#endif
