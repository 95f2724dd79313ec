#include "ml/setup/mail.h"

#include "ml/waiter.h"
#include "ml/watch.h"

#include <string.h>

/* The threads that are making teams share these. */
enum { TRAYS = 32 };

/* The state of a tray with a letter is the letter's address, which is above these. */
enum { TRAY_EMPTY, TRAY_IN_USE };

struct tray {
    _Alignas(CACHE_LINE) _Atomic uint64_t state;
    _Alignas(CACHE_LINE) char letter[LETTER_BYTES];
};

size_t mail_outbox_bytes(void) { return sm_whole_pages(TRAYS * sizeof(struct tray)); }

static struct tray *outbox_of(const struct world *world, int rank)
{
    return (struct tray *)(world->outboxes.base +
                           (size_t)world->peers[rank].mate * mail_outbox_bytes());
}

static uint64_t address_of(const struct correspondence *mail, int sender, int receiver, int turn)
{
    uint64_t pair = (uint64_t)sender << 32 | (uint64_t)receiver;
    return hash_word(hash_word(mail->subject, pair), (uint64_t)turn) | UINT64_C(1) << 63;
}

struct vigil {
    const struct correspondence *mail;
    struct watch_wait wait;
    struct waiter waiter;
    strata_status verdict;
};

/* Pauses, and says whether to poll again. After a bad verdict there is one last poll, since the
 * peer may have done its part just before it died. */
static bool keep_waiting(struct vigil *vigil)
{
    struct world *world = vigil->mail->world;
    if (vigil->verdict != STRATA_OK)
        return false;
    double waited = waiter_pause(world, &vigil->waiter);
    if (waited - vigil->wait.waited < WATCH_INTERVAL)
        return true;
    vigil->wait.waited = waited;
    world_lock(world);
    vigil->verdict = watch_mail_stalled(vigil->mail, &vigil->wait);
    world_unlock(world);

    double deadline = vigil->mail->network_deadline;
    if (vigil->verdict == STRATA_OK && deadline > 0 && seconds_now() > deadline &&
        !world_is_local(world, vigil->wait.peer)) {
        const struct ofi_description *network = ofi_describe(world->endpoint);
        vigil->verdict =
            FAIL(STRATA_ERR_NETWORK,
                 "cannot reach rank %d on %s through interface %s (provider %s) within "
                 "%g s; choose another with STRATA_INTERFACE",
                 vigil->wait.peer, world_host_name(world, vigil->wait.peer), network->interface,
                 network->provider, world->settings.connect_timeout);
    }
    return true;
}

static bool swap_state(struct tray *tray, uint64_t from, uint64_t to)
{
    return atomic_load_explicit(&tray->state, memory_order_relaxed) == from &&
           atomic_compare_exchange_strong(&tray->state, &from, to);
}

/* Waits for a tray in the given state, and takes it. */
static struct tray *seize_tray(struct vigil *vigil, struct tray *outbox, uint64_t state)
{
    do
        for (int i = 0; i < TRAYS; i++)
            if (swap_state(&outbox[i], state, TRAY_IN_USE))
                return &outbox[i];
    while (keep_waiting(vigil));
    return NULL;
}

/* Says whether the letter was taken. If not soon, it frees the tray, since the peer may first want
 * the letter of a thread that has none. */
static bool offer(struct vigil *vigil, struct tray *tray, uint64_t address)
{
    double until = vigil->waiter.waited + WATCH_INTERVAL;
    atomic_store(&tray->state, address);
    while (atomic_load(&tray->state) == address)
        if ((!keep_waiting(vigil) || vigil->waiter.waited > until) &&
            swap_state(tray, address, TRAY_EMPTY))
            return false;
    return true;
}

static strata_status await_transfer(struct vigil *vigil, struct ofi_transfer *transfer)
{
    struct world *world = vigil->mail->world;
    vigil->wait.transfer = transfer;
    while (ofi_state(transfer) != OFI_DONE) {
        ofi_progress(world->endpoint);
        if (ofi_state(transfer) != OFI_DONE && !keep_waiting(vigil)) {
            ofi_abandon(world->endpoint, transfer, seconds_now());
            return vigil->verdict;
        }
    }
    return STRATA_OK;
}

strata_status mail_send(const struct correspondence *mail, int peer, int turn, const void *letter,
                        size_t bytes)
{
    struct world *world = mail->world;
    struct vigil vigil = {.mail = mail, .wait.peer = peer};
    uint64_t address = address_of(mail, world->host.rank, peer, turn);
    if (!world_is_local(world, peer)) {
        struct ofi_transfer transfer;
        ofi_send_assured(world->endpoint, &transfer, peer, address, letter, bytes);
        return await_transfer(&vigil, &transfer);
    }
    do {
        struct tray *tray = seize_tray(&vigil, outbox_of(world, world->host.rank), TRAY_EMPTY);
        if (!tray)
            break;
        memcpy(tray->letter, letter, bytes);
        if (offer(&vigil, tray, address))
            return STRATA_OK;
    } while (keep_waiting(&vigil));
    return vigil.verdict;
}

strata_status mail_receive(const struct correspondence *mail, int peer, int turn, void *letter,
                           size_t bytes)
{
    struct world *world = mail->world;
    struct vigil vigil = {.mail = mail, .wait.peer = peer};
    uint64_t address = address_of(mail, peer, world->host.rank, turn);
    if (!world_is_local(world, peer)) {
        struct ofi_transfer transfer;
        ofi_receive(world->endpoint, &transfer, peer, address, letter, bytes);
        return await_transfer(&vigil, &transfer);
    }
    struct tray *tray = seize_tray(&vigil, outbox_of(world, peer), address);
    if (!tray)
        return vigil.verdict;
    memcpy(letter, tray->letter, bytes);
    atomic_store(&tray->state, TRAY_EMPTY);
    return STRATA_OK;
}
