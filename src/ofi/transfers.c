/* The entry points for transfers. Each takes the endpoint's lock. */
#include "ofi/core/endpoint.h"

/* A rank whose sends are all done at once never polls, yet must get their buffers back. */
enum { SENDS_PER_POLL = 64 };

static int reach(struct ofi_endpoint *endpoint, int rank, struct peer **peer)
{
    int error = LIKELY(endpoint->enabled) ? 0 : rails_open_late(endpoint);
    return error ? error : peer_get(endpoint, rank, peer);
}

static void start(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer)
{
    struct peer *peer;
    endpoint_lock(endpoint);
    int error = reach(endpoint, transfer->peer, &peer);
    if (error) {
        transfer_end(endpoint, transfer, error);
    } else if (!transfer->sends) {
        receive_start(endpoint, transfer);
    } else {
        send_start(endpoint, peer, transfer);
        if (++endpoint->sends_since_poll == SENDS_PER_POLL)
            progress_poll(endpoint);
    }
    endpoint_unlock(endpoint);
}

void ofi_send(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int peer, uint64_t tag,
              const void *data, size_t bytes)
{
    *transfer = (struct ofi_transfer){
        .peer = peer, .tag = tag, .sends = true, .data = (char *)data, .bytes = bytes};
    start(endpoint, transfer);
}

void ofi_send_assured(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int peer,
                      uint64_t tag, const void *data, size_t bytes)
{
    *transfer = (struct ofi_transfer){.peer = peer,
                                      .tag = tag,
                                      .sends = true,
                                      .assured = true,
                                      .data = (char *)data,
                                      .bytes = bytes};
    start(endpoint, transfer);
}

void ofi_receive(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int peer,
                 uint64_t tag, void *data, size_t bytes)
{
    *transfer = (struct ofi_transfer){.peer = peer, .tag = tag, .data = data, .bytes = bytes};
    start(endpoint, transfer);
}

void ofi_receive_at_most(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, int peer,
                         uint64_t tag, void *data, size_t bytes, struct ofi_aside aside)
{
    *transfer = (struct ofi_transfer){
        .peer = peer, .tag = tag, .at_most = true, .data = data, .bytes = bytes, .aside = aside};
    start(endpoint, transfer);
}

void ofi_send_loss_probe(struct ofi_endpoint *endpoint, int peer, uint64_t tag)
{
    struct peer *reached;
    endpoint_lock(endpoint);
    if (reach(endpoint, peer, &reached) == 0)
        send_loss_probe(endpoint, reached, tag);
    endpoint_unlock(endpoint);
}

bool ofi_progress(struct ofi_endpoint *endpoint)
{
    endpoint_lock(endpoint);
    uint64_t before = endpoint->ended;
    if (endpoint->resolver >= 0)
        resolution_poll(endpoint);
    if (endpoint->enabled)
        progress_poll(endpoint);
    bool any = endpoint->ended != before;
    endpoint_unlock(endpoint);
    return any;
}

void ofi_cancel(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer, double since)
{
    endpoint_lock(endpoint);
    if (ofi_state(transfer) == OFI_PENDING)
        cancel_transfer(endpoint, transfer, since);
    endpoint_unlock(endpoint);
}

void ofi_discard(struct ofi_endpoint *endpoint, struct ofi_transfer *transfer)
{
    endpoint_lock(endpoint);
    if (ofi_state(transfer) == OFI_PENDING)
        receive_discard(endpoint, transfer);
    endpoint_unlock(endpoint);
}

size_t ofi_count_unexpected(struct ofi_endpoint *endpoint, int peer, uint64_t first, uint64_t last)
{
    size_t count = 0;
    endpoint_lock(endpoint);
    for (struct ofi_table_entry *entry = NULL; (entry = table_after(&endpoint->messages, entry));)
        count += message_at(entry)->role == HOLDS_UNEXPECTED &&
                 message_at(entry)->header.source == peer && entry->key - first <= last - first;
    endpoint_unlock(endpoint);
    return count;
}
