#include "bcol/basesmuma/ring.h"

#include "base/status.h"

#include <stdlib.h>

/* Numbers start just below their wrap, so that every run crosses it. */
static const uint64_t first_fragment = UINT64_MAX - 100;

static size_t lines_offset(void) { return SM_DONE_BYTES + SM_NOTE_BYTES; }

size_t sm_ring_measure(struct sm_ring *ring, const struct team_settings *settings, int mates,
                       int me)
{
    int slots = settings->banks * settings->buffers_per_bank;
    size_t shared_slots = mates > 1 ? (size_t)slots : 0;
    *ring = (struct sm_ring){
        .next = first_fragment,
        .slots = slots,
        .per_bank = settings->buffers_per_bank,
        .mates = mates,
        .me = me,
        .buffer_bytes = settings->buffer_size,
        .control_stride = sm_whole_pages(lines_offset() + shared_slots * SM_LINE_BYTES),
        .buffer_stride = sm_whole_pages(shared_slots * settings->buffer_size),
    };
    return (size_t)mates * (ring->control_stride + ring->buffer_stride);
}

strata_status sm_ring_open(struct sm_ring *ring)
{
    size_t mates = (size_t)ring->mates;
    ring->known_done = malloc(mates * sizeof *ring->known_done);
    size_t marks = (size_t)(ring->slots / ring->per_bank) * mates;
    ring->all_readers = malloc(marks * sizeof *ring->all_readers);
    if (!ring->known_done || !ring->all_readers)
        return FAIL_NO_MEMORY("a team's banks");
    TRY(sm_reserve(sm_control(ring, ring->me), ring->control_stride));
    ring->lines = sm_control(ring, 0) + lines_offset();
    ring->buffers = sm_control(ring, ring->mates);
    ring->done = (_Atomic uint64_t *)sm_control(ring, ring->me);
    atomic_store_explicit(ring->done, first_fragment, memory_order_relaxed);
    for (size_t mate = 0; mate < mates; mate++)
        ring->known_done[mate] = first_fragment;
    for (size_t mark = 0; mark < marks; mark++)
        ring->all_readers[mark] = first_fragment;
    return STRATA_OK;
}

void sm_ring_close(struct sm_ring *ring)
{
    free(ring->known_done);
    free(ring->all_readers);
    sm_segment_close(&ring->segment);
}

strata_status sm_ring_reserve_buffers(struct sm_ring *ring)
{
    if (!ring->buffers_reserved)
        TRY(sm_reserve(ring->buffers + (size_t)ring->me * ring->buffer_stride,
                       ring->buffer_stride));
    ring->buffers_reserved = true;
    return STRATA_OK;
}

static bool has_finished(struct sm_ring *ring, int mate, uint64_t fragments)
{
    if (sm_is_before(ring->known_done[mate], fragments))
        ring->known_done[mate] = sm_finished(ring, mate);
    return !sm_is_before(ring->known_done[mate], fragments);
}

bool sm_claim_bank(struct sm_ring *ring)
{
    sm_pass_slots(ring, ring->bank_room);
    uint64_t *readers = ring->all_readers + (size_t)(ring->slot / ring->per_bank * ring->mates);
    for (int mate = 0; mate < ring->mates; mate++) {
        if (!has_finished(ring, mate, readers[mate])) {
            ring->awaited = mate;
            return false;
        }
    }
    ring->readers = readers;
    ring->bank_room = ring->per_bank;
    return true;
}
