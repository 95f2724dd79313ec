/* Takes in the chunks that no direct receive awaits.
 *
 * `net` stops reading a socket at such a chunk, and `tcp` does after it has kept a few. Usually the
 * receive is about to be posted, and the wait saves a copy. But teams share the socket, so that
 * receive may depend on a message further back. So when nothing has moved for a while, we post a
 * receive that matches any chunk, and at once withdraw it again if there was none.
 *
 * `tcp` also corrupts its lists if a connection ends inside a chunk that it is keeping. So once a
 * peer has hung up, we take each chunk from it before it reads on. */
#include "ofi/tcp/tcp.h"

enum { POLLS_PER_CLOCK = 4 };

/* In seconds. Steady traffic hides a stall, so there is a sweep now and then anyway. */
static const double look_seconds = 100e-6, stall_seconds = 0.001, sweep_seconds = 0.1;
/* For each peer, so that looking for hang-ups takes about a hundredth of the time. */
static const double hangup_seconds = 25e-6;

/* Fails the receives from peers whose connections we have no descriptor to accept. */
static void fail_unreachable(struct ofi_endpoint *endpoint)
{
    struct peer *unmet = peer_after(endpoint, NULL);
    while (unmet && connection_of(unmet)->met)
        unmet = peer_after(endpoint, unmet);
    if (!unmet || !out_of_descriptors(1))
        return;
    const struct table *receives = &endpoint->receives;
    for (struct ofi_table_entry *entry = table_after(receives, NULL), *next; entry; entry = next) {
        next = table_after(receives, entry);
        if (!connection_of(peer_find(endpoint, receive_at(entry)->peer))->met)
            receive_fail(endpoint, receive_at(entry), FI_EMFILE);
    }
}

/* Says whether a stall or a sweep calls for a wildcard receive. */
static bool look_around(struct ofi_endpoint *endpoint, double now)
{
    struct transport *transport = transport_of(endpoint);
    transport->looked_at = now;
    if (now - transport->hangups_at > hangup_seconds * (double)endpoint->peers.count) {
        transport->hangups_at = now;
        transport->hung_up = socket_any_hung_up(endpoint);
    }
    if (transport->completions != endpoint->completions) {
        transport->completions = endpoint->completions;
        transport->moved_at = now;
    }
    if (now - transport->swept_at < sweep_seconds)
        return now - transport->moved_at > stall_seconds;
    transport->swept_at = now;
    fail_unreachable(endpoint);
    return true;
}

void wildcard_post_if_due(struct ofi_endpoint *endpoint)
{
    struct transport *transport = transport_of(endpoint);
    double now = transport->polls++ % POLLS_PER_CLOCK ? 0 : seconds_now();
    bool due = UNLIKELY(now - transport->looked_at > look_seconds) && look_around(endpoint, now);
    if (LIKELY(!due && !transport->hung_up && !transport->caught && !endpoint->unsure_receives &&
               TAILQ_EMPTY(&endpoint->loss_probes)))
        return;
    transport->caught = false;
    struct fid_ep *ep = endpoint->rails[0].ep;
    struct ofi_buffer *buffer = pool_get(endpoint, RECEIVES_WILDCARD, OFI_MAX_MESSAGE_BYTES);
    if (!buffer)
        return;
    if (fi_trecv(ep, buffer->payload, OFI_MAX_MESSAGE_BYTES, pool_descriptor(buffer),
                 FI_ADDR_UNSPEC, 0, UINT64_MAX >> 1, buffer) == 0)
        fi_cancel(&ep->fid, buffer);
    else
        pool_put(endpoint, buffer);
}

void wildcard_completed(struct ofi_endpoint *endpoint, struct ofi_buffer *buffer,
                        const struct fi_cq_tagged_entry *entry)
{
    union label label = {.cq_data = entry ? entry->data : 0};
    uint32_t offset = (uint32_t)label.lines * CACHE_LINE;
    if (!entry || offset + entry->len > label.bytes) {
        pool_put(endpoint, buffer);
        return;
    }
    transport_of(endpoint)->caught = true;
    buffer->header.tag =
        scramble(entry->tag, endpoint->own.salt, label) | (uint64_t)label.top_of_tag << 63;
    buffer->header.source = label.source;
    buffer->header.bytes = label.bytes;
    buffer->chunk = (struct chunk){.offset = offset, .bytes = (uint32_t)entry->len};
    receive_data(endpoint, buffer);
}
