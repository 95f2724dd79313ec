/* A team's banks of slots on one node, and every atomic that guards them.
 *
 * The team's ranks on a node are mates. Fragments are numbered alike on all ranks, and fragment n
 * uses slot n modulo the ring's size, of every mate. Only its owner writes a slot. A large
 * fragment takes several numbers and their slots, which lie end to end; if the bank has too few
 * left, those are skipped.
 *
 * A slot has a flag. The owner writes data, then stores the fragment's stamp and a stage in the
 * flag, with release. A reader that loads, with acquire, that stamp and that stage or a later one
 * may read the data. The stamp holds the team's signature of all calls so far, so ranks that
 * disagree about a call never take each other's data. Flags are never reset.
 *
 * When a mate has finished a fragment it stores the number after it in `done`, with release. Before
 * an owner writes to a bank again, it waits until all who read that bank last time are past it. It
 * seldom has to look: a mate whose flag it has seen in this call has finished all earlier calls.
 *
 *     segment:  control of mate 0, 1, ...   then   buffers of mate 0, 1, ...
 *     control:  done | notes | a line for each slot: flag, small data
 */
#ifndef BCOL_BASESMUMA_RING_H
#define BCOL_BASESMUMA_RING_H

#include "base/settings.h"
#include "base/util.h"
#include "bcol/basesmuma/segment.h"
#include "bcol/plan.h"

#include <stdatomic.h>

enum {
    /* Two cache lines, because CPUs fetch them in pairs. */
    SM_DONE_BYTES = 2 * CACHE_LINE,
    /* For what the layer above wants a mate to be able to read at any time. */
    SM_NOTE_BYTES = 8192 - SM_DONE_BYTES,
    SM_LINE_BYTES = 1024,
    /* Data this small shares the flag's cache line, and arrives in the same transfer. Larger data
     * keeps off it, so that a polling reader does not take the line from the writer. */
    SM_INLINE_OFFSET = 16,
    SM_INLINE_BYTES = CACHE_LINE - SM_INLINE_OFFSET,
    /* Larger data than this goes in the buffers, which take no memory until it comes. */
    SM_SMALL_BYTES = SM_LINE_BYTES - CACHE_LINE
};

_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "flags must work across processes");

struct sm_ring {
    uint64_t next;        /* the number of the next fragment */
    int slot;             /* its slot */
    int bank_room;        /* the slots left in the bank being written; 0 until a bank is claimed */
    uint64_t *readers;    /* for that bank, by mate: what `done` must reach before it is reused */
    uint64_t *known_done; /* by mate */
    _Atomic uint64_t *done;
    char *lines, *buffers; /* of mate 0 */
    size_t control_stride, buffer_stride, buffer_bytes;
    int slots, per_bank;
    int mates, me;
    int awaited; /* the mate that last kept a bank from being claimed */
    bool buffers_reserved;
    uint64_t *all_readers; /* by bank, then mate */
    struct sm_segment segment;
};

/* Lays out the ring, and returns the bytes that its segment needs. */
size_t sm_ring_measure(struct sm_ring *ring, const struct team_settings *settings, int mates,
                       int me);

/* Call once `segment` is mapped, and before any mate uses the ring. */
strata_status sm_ring_open(struct sm_ring *ring);
void sm_ring_close(struct sm_ring *ring);

strata_status sm_ring_reserve_buffers(struct sm_ring *ring);

static inline char *sm_control(const struct sm_ring *ring, int mate)
{
    return ring->segment.base + (size_t)mate * ring->control_stride;
}

static inline void *sm_notes(const struct sm_ring *ring, int mate)
{
    return sm_control(ring, mate) + SM_DONE_BYTES;
}

/* ---- Flags ---- */

static inline uint64_t sm_stamp(uint64_t signature, uint64_t fragment)
{
    return (signature & ~(uint64_t)UINT32_MAX) | (uint32_t)(fragment * (STAGE_LAST + 1));
}

static inline void sm_publish(char *line, uint64_t stamp, int stage)
{
    atomic_store_explicit((_Atomic uint64_t *)line, stamp + (uint64_t)stage, memory_order_release);
}

static inline bool sm_published(const char *line, uint64_t stamp, int stage)
{
    uint64_t flag = atomic_load_explicit((const _Atomic uint64_t *)line, memory_order_acquire);
    return flag - (stamp + (uint64_t)stage) <= (uint64_t)(STAGE_LAST - stage);
}

/* ---- Slots ---- */

/* How many slots a fragment takes. */
static inline int sm_width(const struct sm_ring *ring, size_t bytes)
{
    return bytes <= ring->buffer_bytes ? 1 : (int)divide_up(bytes, ring->buffer_bytes);
}

bool sm_claim_bank(struct sm_ring *ring);

/* Whether the mates let the next fragment start. */
static inline bool sm_ready(struct sm_ring *ring, int width)
{
    return ring->bank_room >= width || sm_claim_bank(ring);
}

static inline void sm_pass_slots(struct sm_ring *ring, int count)
{
    ring->next += (uint64_t)count;
    ring->bank_room -= count;
    ring->slot = ring->slot + count == ring->slots ? 0 : ring->slot + count;
}

/* Takes the next slots, for the given mates to read. */
static inline void sm_take_slots(struct sm_ring *ring, int width, const int *readers,
                                 int reader_count)
{
    sm_pass_slots(ring, width);
    for (int i = 0; i < reader_count; i++)
        ring->readers[readers[i]] = ring->next;
}

/* Fragments finish in order. `end` is the number after the fragment's slots. */
static inline void sm_finish(struct sm_ring *ring, uint64_t end)
{
    atomic_store_explicit(ring->done, end, memory_order_release);
}

/* The number after the last fragment that a mate has finished. Any thread may ask. */
static inline uint64_t sm_finished(const struct sm_ring *ring, int mate)
{
    return atomic_load_explicit((_Atomic uint64_t *)sm_control(ring, mate), memory_order_acquire);
}

/* Compares numbers that may have wrapped. */
static inline bool sm_is_before(uint64_t fragment, uint64_t other)
{
    return (int64_t)(fragment - other) < 0;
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
