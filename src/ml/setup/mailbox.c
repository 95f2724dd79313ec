#include "ml/setup/mailbox.h"

#include "ml/call/waiter.h"
#include "ml/watchdog/watchdog.h"

#include <string.h>

/* The threads that are making teams share these. */
enum { CELLS = 32 };

/* The state of a cell with a message is the message's address, which is above these. */
enum { CELL_EMPTY, CELL_IN_USE };

struct cell {
    _Alignas(CACHE_LINE) _Atomic uint64_t state;
    _Alignas(CACHE_LINE) char message[SETUP_MESSAGE_BYTES];
};

size_t mailbox_bytes(void) { return CELLS * sizeof(struct cell); }

static struct cell *mailbox_of(const struct world *world, int rank)
{
    return (struct cell *)world->mailboxes + (size_t)world->context.peers[rank].seat * CELLS;
}

static uint64_t address_of(const struct creation *creation, int sender, int receiver, int turn)
{
    uint64_t pair = (uint64_t)sender << 32 | (uint64_t)receiver;
    return hash_word(hash_word(creation->tag, pair), (uint64_t)turn) | UINT64_C(1) << 63;
}

struct setup_wait {
    const struct creation *creation;
    struct creation_wait watched;
    struct waiter waiter;
    double checked;
    strata_status failure;
};

static struct setup_wait wait_for(const struct creation *creation, int peer)
{
    return (struct setup_wait){
        .creation = creation,
        .watched = {.creation = creation->tag,
                    .settings = creation->settings,
                    .peer = peer,
                    .parent = creation->parent ? creation->parent->watch : NULL}};
}

/* Pauses, and says whether to poll again. After a failure there is one last poll, since the peer
 * may have done its part just before it died. */
static bool keep_waiting(struct setup_wait *waiting)
{
    struct world *world = waiting->creation->world;
    if (waiting->failure != STRATA_OK)
        return false;
    double waited = waiter_pause(world, &waiting->waiter);
    if (waited - waiting->checked < WATCHDOG_INTERVAL)
        return true;
    waiting->checked = waited;
    world_lock(world);
    waiting->failure = watchdog_check_creation(world->watchdog, &waiting->watched);
    world_unlock(world);
    return true;
}

static bool swap_state(struct cell *cell, uint64_t from, uint64_t to)
{
    return atomic_load_explicit(&cell->state, memory_order_relaxed) == from &&
           atomic_compare_exchange_strong(&cell->state, &from, to);
}

/* Waits for a cell in the given state, and takes it. */
static struct cell *seize_cell(struct setup_wait *waiting, struct cell *mailbox, uint64_t state)
{
    do
        for (int i = 0; i < CELLS; i++)
            if (swap_state(&mailbox[i], state, CELL_IN_USE))
                return &mailbox[i];
    while (keep_waiting(waiting));
    return NULL;
}

/* Says whether the message was taken. If not soon, it frees the cell, since the peer may first want
 * the message of a thread that has none. */
static bool offer(struct setup_wait *waiting, struct cell *cell, uint64_t address)
{
    double until = waiting->waiter.waited + WATCHDOG_INTERVAL;
    atomic_store(&cell->state, address);
    while (atomic_load(&cell->state) == address)
        if ((!keep_waiting(waiting) || waiting->waiter.waited > until) &&
            swap_state(cell, address, CELL_EMPTY))
            return false;
    return true;
}

static strata_status await_transfer(struct setup_wait *waiting, struct ofi_transfer *transfer)
{
    struct world *world = waiting->creation->world;
    waiting->watched.transfer = transfer;
    while (ofi_state(transfer) != OFI_DONE) {
        ofi_progress(world->context.endpoint);
        if (ofi_state(transfer) != OFI_DONE && !keep_waiting(waiting)) {
            ofi_cancel(world->context.endpoint, transfer, seconds_now());
            return waiting->failure;
        }
    }
    return STRATA_OK;
}

strata_status setup_send(const struct creation *creation, int peer, int turn, const void *message,
                         size_t bytes)
{
    struct world *world = creation->world;
    struct setup_wait waiting = wait_for(creation, peer);
    uint64_t address = address_of(creation, world->host.rank, peer, turn);
    if (!context_is_local(&world->context, peer)) {
        struct ofi_transfer transfer;
        ofi_send_assured(world->context.endpoint, &transfer, peer, address, message, bytes);
        return await_transfer(&waiting, &transfer);
    }
    do {
        struct cell *cell = seize_cell(&waiting, mailbox_of(world, world->host.rank), CELL_EMPTY);
        if (!cell)
            break;
        memcpy(cell->message, message, bytes);
        if (offer(&waiting, cell, address))
            return STRATA_OK;
    } while (keep_waiting(&waiting));
    return waiting.failure;
}

strata_status setup_receive(const struct creation *creation, int peer, int turn, void *message,
                            size_t bytes)
{
    struct world *world = creation->world;
    struct setup_wait waiting = wait_for(creation, peer);
    uint64_t address = address_of(creation, peer, world->host.rank, turn);
    if (!context_is_local(&world->context, peer)) {
        struct ofi_transfer transfer;
        ofi_receive(world->context.endpoint, &transfer, peer, address, message, bytes);
        return await_transfer(&waiting, &transfer);
    }
    struct cell *cell = seize_cell(&waiting, mailbox_of(world, peer), address);
    if (!cell)
        return waiting.failure;
    memcpy(message, cell->message, bytes);
    atomic_store(&cell->state, CELL_EMPTY);
    return STRATA_OK;
}
