#include "bcol/basesmuma/ring.h"

#include "base/status.h"

#include <stdlib.h>
#include <string.h>

_Static_assert(sizeof(struct sm_area) <= CACHE_LINE, "the area's record starts the first row");

/* What a rank that has closed the ring says it wrote, so that the last need not zero it all. */
struct written {
    size_t status_bytes;
    int slots;
};

static struct written *written_by(const struct sm_ring *ring, int local)
{
    return (struct written *)(sm_row(ring, local) + CACHE_LINE);
}

size_t sm_row_bytes(const struct team_settings *settings)
{
    size_t slots = (size_t)settings->banks * (size_t)settings->buffers_per_bank;
    return sm_whole_pages(SM_SLOTS_OFFSET + slots * SM_SLOT_BYTES);
}

static struct sm_area_size area_size(const struct sm_ring *ring)
{
    return (struct sm_area_size){ring->local_size, ring->row_bytes};
}

/* The arena has reserved the area's first page. */
static strata_status reserve_own_row(const struct sm_ring *ring)
{
    size_t start = ring->local_rank == 0 ? sm_whole_pages(1) : 0;
    size_t end = ring->row_bytes;
    if (ring->area->recycled || start == end)
        return STRATA_OK;
    return sm_reserve(sm_row(ring, ring->local_rank) + start, end - start);
}

strata_status sm_ring_open(struct sm_ring *ring, struct sm_arena *arena,
                           const struct team_settings *settings, struct sm_ring_name name)
{
    size_t locals = (size_t)name.local_size;
    ring->slots = settings->banks * settings->buffers_per_bank;
    ring->per_bank = settings->buffers_per_bank;
    ring->local_size = name.local_size;
    ring->local_rank = name.local_rank;
    ring->row_bytes = sm_row_bytes(settings);
    ring->own_row = (size_t)name.local_rank * ring->row_bytes;
    ring->known_done = calloc((1 + (size_t)settings->banks) * locals, sizeof *ring->known_done);
    if (!ring->known_done)
        return FAIL_NO_MEMORY("a team's banks");
    ring->all_readers = ring->known_done + locals;

    TRY(sm_area_join(arena, name.key, area_size(ring), name.late_joiners ? name.local_size : 0,
                     &ring->area));
    ring->first_slot = sm_row(ring, 0) + SM_SLOTS_OFFSET;
    TRY(reserve_own_row(ring));
    ring->done = (_Atomic uint64_t *)(sm_row(ring, ring->local_rank) + SM_DONE_OFFSET);
    return STRATA_OK;
}

static void zero_row(const struct sm_ring *ring, int local)
{
    struct written *written = written_by(ring, local);
    char *row = sm_row(ring, local);
    atomic_store_explicit((_Atomic uint64_t *)(row + SM_DONE_OFFSET), 0, memory_order_release);
    memset(row + SM_STATUS_OFFSET, 0, written->status_bytes);
    for (size_t slot = 0; slot < (size_t)written->slots; slot++)
        sm_publish(row + SM_SLOTS_OFFSET + slot * SM_SLOT_BYTES, 0, 0);
    *written = (struct written){0};
}

void sm_ring_close(struct sm_ring *ring, struct sm_arena *arena, size_t status_used)
{
    free(ring->known_done);
    /* A row that could not be reserved must not be touched, so its area is never recycled. */
    if (!ring->done)
        return;
    int slots = (int)min_size(ring->next, (size_t)ring->slots);
    *written_by(ring, ring->local_rank) = (struct written){status_used, slots};
    if (!sm_area_leave(arena, ring->area))
        return;
    for (int local = 0; local < ring->local_size; local++)
        zero_row(ring, local);
    sm_area_recycle(arena, ring->area, area_size(ring));
}

bool sm_claim_bank(struct sm_ring *ring)
{
    sm_take_slots(ring, ring->bank_room);
    size_t bank = (size_t)(ring->slot / ring->per_bank);
    uint64_t *readers = ring->all_readers + bank * (size_t)ring->local_size;
    for (int local = 0; local < ring->local_size; local++) {
        if (!sm_has_finished(ring, local, readers[local])) {
            ring->awaited = local;
            return false;
        }
    }
    ring->readers = readers;
    ring->bank_room = ring->per_bank;
    return true;
}
