#include "ml/setup/reach.h"

#include "base/status.h"
#include "base/stopwatch.h"
#include "ml/call/waiter.h"
#include "ml/watchdog/watchdog.h"

#include <stdio.h>

/* In seconds, for the datagram to follow the message. */
static const double datagram_patience = 0.5;

static int next_node(const struct context *context, int direction)
{
    int rank = context->rank;
    do
        rank = (rank + context->ranks + direction) % context->ranks;
    while (context->peers[rank].local > 0);
    return rank;
}

static strata_status await(struct world *world, const struct ofi_transfer *transfer,
                           struct stopwatch *stopwatch)
{
    const struct context *context = &world->context;
    const struct ofi_description *network = ofi_describe(context->endpoint);
    double patience = context->settings.connect_timeout;
    struct waiter waiter = {0};
    while (ofi_state(transfer) == OFI_PENDING &&
           (patience <= 0 || stopwatch_read(stopwatch) < patience))
        if (!ofi_progress(context->endpoint))
            waiter_pause(world, &waiter);
    if (ofi_state(transfer) == OFI_DONE)
        return STRATA_OK;
    char cause[STATUS_MESSAGE_BYTES];
    if (ofi_state(transfer) == OFI_FAILED)
        snprintf(cause, sizeof cause, ": %s", ofi_failure(transfer));
    else
        snprintf(cause, sizeof cause, " within %g s", patience);
    return FAIL(STRATA_ERR_NETWORK,
                "cannot reach rank %d on %s through interface %s (provider %s)%s; choose another "
                "with STRATA_INTERFACE",
                transfer->peer, context_host_name(context, transfer->peer), network->interface,
                network->provider, cause);
}

static bool await_datagram(struct world *world, const struct oob *oob)
{
    struct waiter waiter = {0};
    struct oob_header datagram;
    while (!oob_receive(oob, OOB_ANSWERS, &datagram, sizeof datagram))
        if (waiter_pause(world, &waiter) > datagram_patience)
            return false;
    return true;
}

strata_status reach_neighbors(struct world *world, bool *udp_passes)
{
    const struct context *context = &world->context;
    const struct oob *oob = watchdog_channel(world->watchdog);
    int next = next_node(context, 1), previous = next_node(context, -1);
    struct ofi_transfer transfers[2];
    struct stopwatch stopwatch = {0};
    strata_status status = STRATA_OK;
    ofi_send_assured(context->endpoint, &transfers[0], next, world->nonce, NULL, 0);
    ofi_receive(context->endpoint, &transfers[1], previous, world->nonce, NULL, 0);
    for (size_t i = 0; i < COUNT_OF(transfers); i++) {
        oob_send(oob, next, OOB_ANSWERS, &(struct oob_header){0}, sizeof(struct oob_header), 0);
        if (status == STRATA_OK)
            status = await(world, &transfers[i], &stopwatch);
        if (ofi_state(&transfers[i]) == OFI_PENDING)
            ofi_cancel(context->endpoint, &transfers[i], seconds_now());
    }
    *udp_passes = status != STRATA_OK || await_datagram(world, oob);
    return status;
}
