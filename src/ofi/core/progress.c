/* Polling the provider, and handing each completion to the code that awaits it. */
#include "ofi/core/endpoint.h"

enum { COMPLETION_BATCH = 64, PACKETS_POSTED = 16 };

/* A peer whose link dies in the middle of a packet keeps one buffer, so there is one more for each.
 */
int progress_post_packets(struct ofi_endpoint *endpoint, int index)
{
    struct rail *rail = &endpoint->rails[index];
    size_t most = endpoint->provider.rails[index]->rx_attr->size / 2;
    while (rail->packets_posted < min_size(PACKETS_POSTED + endpoint->peers.count, most)) {
        struct ofi_buffer *buffer = pool_get(endpoint, RECEIVES_PACKET, endpoint->packet_bytes);
        if (!buffer)
            return FI_ENOMEM;
        buffer->rail = index;
        int error =
            (int)-fi_recv(rail->ep, &buffer->header, sizeof buffer->header + endpoint->packet_bytes,
                          pool_descriptor(buffer), FI_ADDR_UNSPEC, buffer);
        if (error) {
            pool_put(endpoint, buffer);
            return error;
        }
        rail->packets_posted++;
    }
    return 0;
}

/* Fills in the packet's chunk, and says whether the packet is whole and from this job. */
static bool parse(const struct ofi_endpoint *endpoint, struct ofi_buffer *packet, size_t bytes)
{
    const struct header *header = &packet->header;
    if (bytes < sizeof *header || header->salt != endpoint->own.salt || header->source < 0 ||
        header->source >= endpoint->ranks)
        return false;
    struct chunk *chunk = &packet->chunk;
    *chunk = (struct chunk){.offset = header->offset, .bytes = (uint32_t)(bytes - sizeof *header)};
    if (header->kind == PACKET_ANNOUNCEMENT && chunk->bytes == sizeof *chunk)
        memcpy(chunk, packet->payload, sizeof *chunk);
    else if (header->kind == PACKET_ANNOUNCEMENT)
        return false;
    return (uint64_t)chunk->offset + chunk->bytes <= header->bytes && chunk->bytes <= CHUNK_BYTES;
}

static void take_packet(struct ofi_endpoint *endpoint, struct ofi_buffer *packet, size_t bytes)
{
    endpoint->rails[packet->rail].packets_posted--;
    bool ours = parse(endpoint, packet, bytes);
    uint32_t kind = packet->header.kind;
    struct peer *sender = UNLIKELY(!LIST_EMPTY(&endpoint->unresolved)) && ours
                              ? peer_find(endpoint, packet->header.source)
                              : NULL;
    if (sender)
        peer_note_resolved(sender);
    if (LIKELY(ours && kind == PACKET_MESSAGE)) {
        receive_data(endpoint, packet);
    } else if (!ours || peer_get(endpoint, packet->header.source, &packet->peer) != 0) {
        pool_put(endpoint, packet);
    } else if (kind == PACKET_ANNOUNCEMENT) {
        TAILQ_INSERT_TAIL(&endpoint->announcements, packet, link);
    } else if (kind == PACKET_LOSS_PROBE) {
        TAILQ_INSERT_TAIL(&endpoint->loss_probes, packet, link);
    } else {
        if (kind == PACKET_RELEASE)
            send_released(endpoint, packet);
        else if (endpoint->hooks)
            endpoint->hooks->handshake(endpoint, packet);
        pool_put(endpoint, packet);
    }
}

static void complete(struct ofi_endpoint *endpoint, const struct fi_cq_tagged_entry *entry,
                     int error)
{
    struct ofi_buffer *buffer = entry->op_context;
    endpoint->completions += !error || buffer->role != RECEIVES_WILDCARD;
    switch (buffer->role) {
    case RECEIVES_PACKET: take_packet(endpoint, buffer, entry->len); break;
    case RECEIVES_DIRECT: receive_direct_completed(endpoint, buffer, entry->len, error); break;
    case RECEIVES_WILDCARD:
        if (endpoint->hooks)
            endpoint->hooks->wildcard_completed(endpoint, buffer, error ? NULL : entry);
        break;
    default: send_completed(endpoint, buffer, error);
    }
}

static bool read_error(struct ofi_endpoint *endpoint, const struct rail *rail)
{
    struct fi_cq_err_entry failure = {0};
    if (fi_cq_readerr(rail->cq, &failure, 0) != 1)
        return false;
    if (failure.op_context)
        complete(endpoint, &(struct fi_cq_tagged_entry){.op_context = failure.op_context},
                 failure.err ? __builtin_abs(failure.err) : FI_EOTHER);
    return true;
}

/* Says whether there may be more. */
static bool read_completions(struct ofi_endpoint *endpoint, int index)
{
    struct fi_cq_tagged_entry entries[COMPLETION_BATCH];
    const struct rail *rail = &endpoint->rails[index];
    progress_post_packets(endpoint, index);
    ssize_t count = fi_cq_read(rail->cq, entries, COMPLETION_BATCH);
    for (ssize_t i = 0; i < count; i++)
        complete(endpoint, &entries[i], 0);
    bool failures = false;
    while (count == -FI_EAVAIL && read_error(endpoint, rail))
        failures = true;
    return count == COMPLETION_BATCH || failures;
}

/* What cannot be fetched now waits for an earlier fetch to end. If there is none, its receive
 * fails. */
static void fetch_announced(struct ofi_endpoint *endpoint)
{
    for (struct ofi_buffer *packet; (packet = TAILQ_FIRST(&endpoint->announcements));) {
        if (!send_fetch(endpoint, packet)) {
            struct ofi_transfer *receive = receive_find(endpoint, packet->header.tag);
            if (endpoint->fetches || !receive)
                return;
            receive_fail(endpoint, receive, FI_ENOMEM);
        }
        TAILQ_REMOVE(&endpoint->announcements, packet, link);
        pool_put(endpoint, packet);
    }
}

/* A loss probe can say that its message is not coming only when the provider has no more to give.
 */
static void judge_loss_probes(struct ofi_endpoint *endpoint)
{
    for (struct ofi_buffer *probe; (probe = TAILQ_FIRST(&endpoint->loss_probes));) {
        TAILQ_REMOVE(&endpoint->loss_probes, probe, link);
        receive_loss_probe(endpoint, probe);
    }
}

bool progress_poll(struct ofi_endpoint *endpoint)
{
    uint64_t before = endpoint->completions;
    endpoint->sends_since_poll = 0;
    if (endpoint->hooks)
        endpoint->hooks->before_read(endpoint);
    for (int rail = 0; rail < endpoint->provider.rail_count; rail++)
        while (read_completions(endpoint, rail))
            continue;
    if (UNLIKELY(!TAILQ_EMPTY(&endpoint->announcements)))
        fetch_announced(endpoint);
    if (UNLIKELY(!LIST_EMPTY(&endpoint->backlog)))
        send_retry_backlog(endpoint);
    bool any = endpoint->completions != before;
    if (!any && TAILQ_EMPTY(&endpoint->announcements))
        judge_loss_probes(endpoint);
    return any;
}
