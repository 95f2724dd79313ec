/* Getting a buffer back from the provider, at the least cost to other transfers. */
#include "ofi/endpoint.h"

#include "base/util.h"

#include <sched.h>

/* Before giving up, since a rank may lose its core for the whole of its patience. */
enum { FEWEST_POLLS = 8 };

/* In seconds. A link counts as dead after a longer silence than two lost packets make. */
static const double patience = 1;
/* For data to flow again, if the silence was only because this rank was not reading. */
static const double least_patience = 0.02;

void abandon_posted(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int error)
{
    if (!transfer->error)
        transfer->error = error;
    fi_cancel(&endpoint->ep->fid, transfer->context);
}

static void fail_all(struct ofi_endpoint *endpoint, struct transfers *list)
{
    for (struct ofi_transfer *first; (first = TAILQ_FIRST(list));) {
        TAILQ_REMOVE(list, first, link);
        transfer_end(endpoint, first, ERROR_CLOSED);
    }
}

/* The one way that libfabric promises to let go of a buffer. */
void abandon_all(struct ofi_endpoint *endpoint)
{
    fi_close(&endpoint->ep->fid);
    endpoint->ep = NULL;
    for (struct peer *peer = LIST_FIRST(&endpoint->known); peer; peer = LIST_NEXT(peer, known)) {
        fail_all(endpoint, &peer->posted);
        fail_all(endpoint, &peer->queued[SENDS]);
        fail_all(endpoint, &peer->queued[RECEIVES]);
    }
}

bool ofi_failed_by_closing(const struct ofi_transfer *transfer)
{
    return transfer->error == ERROR_CLOSED;
}

static bool is_receiving(const struct peer *peer)
{
    const struct ofi_transfer *each = TAILQ_FIRST(&peer->posted);
    while (each && (each->sends || !each->bytes))
        each = TAILQ_NEXT(each, link);
    return each != NULL;
}

/* libfabric 1.17's `tcp;ofi_rxm` can crash when it is closed while a long message comes in. */
void abandon_await_receives(struct ofi_endpoint *endpoint)
{
    double deadline = seconds_now() + patience;
    for (struct peer *peer = LIST_FIRST(&endpoint->known); peer; peer = LIST_NEXT(peer, known))
        for (; is_receiving(peer) && seconds_now() < deadline; sched_yield())
            transfer_poll(endpoint);
}

/* Polls until the transfer ends, or patience does. The wait is short on a link that is silent. */
static bool ends_in_time(struct ofi_endpoint *endpoint, struct peer *peer,
                         const struct ofi_transfer *transfer, double since)
{
    for (int polls = 1;; polls++) {
        transfer_poll(endpoint);
        if (ofi_state(transfer) != OFI_PENDING)
            return true;
        if (polls < FEWEST_POLLS)
            continue;
        double waited = seconds_now() - since;
        if (waited > patience || (waited > least_patience && !transfer->sends &&
                                  socket_silence(endpoint, peer) > patience))
            return false;
        endpoint_unlock(endpoint);
        sched_yield();
        endpoint_lock(endpoint);
    }
}

static void take_back(struct ofi_endpoint *endpoint, struct peer *peer,
                      struct ofi_transfer *transfer, double since)
{
    abandon_posted(endpoint, transfer, ERROR_ABANDONED);
    if (ends_in_time(endpoint, peer, transfer, since))
        return;
    if (!endpoint->provider.tcp || !socket_reset(endpoint, peer) ||
        !ends_in_time(endpoint, peer, transfer, seconds_now()))
        abandon_all(endpoint);
}

static void unqueue(struct ofi_endpoint *endpoint, struct peer *peer, struct ofi_transfer *transfer)
{
    TAILQ_REMOVE(&peer->queued[transfer->sends], transfer, link);
    transfer_end(endpoint, transfer, ERROR_ABANDONED);
}

static void abandon(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, double since)
{
    struct peer *peer = endpoint->peers[transfer->peer];
    struct ofi_transfer *in_parcel = parcel_disown(peer, transfer);
    if (in_parcel) {
        if (in_parcel->posted)
            abandon_posted(endpoint, in_parcel, ERROR_ABANDONED);
        else
            unqueue(endpoint, peer, in_parcel);
        transfer_end(endpoint, transfer, ERROR_ABANDONED);
    } else if (transfer->posted) {
        take_back(endpoint, peer, transfer, since);
    } else {
        unqueue(endpoint, peer, transfer);
    }
}

void ofi_cancel(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, double since)
{
    endpoint_lock(endpoint);
    if (ofi_state(transfer) == OFI_PENDING) {
        abandon(endpoint, transfer, since);
        tcp_doubt_all(endpoint);
    }
    endpoint_unlock(endpoint);
}

void ofi_discard(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer)
{
    endpoint_lock(endpoint);
    if (ofi_state(transfer) == OFI_PENDING) {
        if (parcel_disown(endpoint->peers[transfer->peer], transfer))
            transfer_end(endpoint, transfer, ERROR_ABANDONED);
        else
            abandon(endpoint, transfer, seconds_now());
    }
    endpoint_unlock(endpoint);
}
