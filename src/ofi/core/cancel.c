/* The two waits for the provider to let go: of the caller's memory, and of the whole endpoint. */
#include "ofi/core/endpoint.h"

#include <sched.h>

/* Before giving up, since a rank may lose its core for the whole of its patience. */
enum { FEWEST_POLLS = 8 };

/* In seconds. A link counts as dead after a longer silence than two lost packets make. */
static const double patience = 1;
/* For data to flow again, if the silence was only because this rank was not reading. */
static const double least_patience = 0.02;
static const double quiet_before_closing = 0.01;

/* Polls until the transfer ends, or patience does. The wait is short on a link that is silent. */
static bool ends_in_time(struct ofi_endpoint *endpoint, struct peer *peer,
                         const struct ofi_transfer *transfer, double since)
{
    for (int polls = 1; ofi_state(transfer) == OFI_PENDING; polls++) {
        if (polls > FEWEST_POLLS) {
            double waited = seconds_now() - since;
            if (waited > patience || (waited > least_patience && !transfer->sends &&
                                      endpoint->hooks->silence(endpoint, peer) > patience))
                return false;
            endpoint_unlock(endpoint);
            sched_yield();
            endpoint_lock(endpoint);
        }
        progress_poll(endpoint);
    }
    return true;
}

/* Only a direct chunk can make it wait. */
void cancel_transfer(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, double since)
{
    struct peer *peer = peer_find(endpoint, transfer->peer);
    if (transfer->sends)
        send_fail(endpoint, transfer, ERROR_CANCELLED);
    else
        receive_fail(endpoint, transfer, ERROR_CANCELLED);
    if (!endpoint->hooks)
        return;
    while (!ends_in_time(endpoint, peer, transfer, since)) {
        endpoint->hooks->reset(endpoint, peer);
        since = seconds_now();
    }
    endpoint->hooks->cancelled(endpoint);
}

/* Closing drops an injected packet that has not left. And `ofi_rxm` in libfabric 1.17 crashes if
 * anything arrives while it closes, even its own credits. */
void cancel_await_quiet(struct ofi_endpoint *endpoint)
{
    double start = seconds_now();
    for (double now = start, busy_at = start;
         now < busy_at + quiet_before_closing && now < start + patience; sched_yield()) {
        now = seconds_now();
        if (progress_poll(endpoint) || endpoint->fetches || endpoint->unacknowledged)
            busy_at = seconds_now();
    }
}
