/* Receiving: matching what arrives to receives. */
#include "ofi/core/endpoint.h"

static struct ofi_buffer *find_message(const struct ofi_endpoint *endpoint, uint64_t tag,
                                       enum role role)
{
    struct ofi_table_entry *entry = table_find(&endpoint->messages, tag);
    while (entry && message_at(entry)->role != role)
        entry = table_find_next(entry);
    return message_at(entry);
}

/* ---- A receive ---- */

/* Offers the provider the rest of the caller's memory, for the next chunk. If that fails, the hooks
 * take the chunk in. */
static void offer_direct(struct ofi_endpoint *endpoint, struct ofi_transfer *receive)
{
    struct peer *peer = peer_find(endpoint, receive->peer);
    if (!endpoint->hooks->allows_direct(endpoint, peer))
        return;
    struct ofi_buffer *buffer = pool_get(endpoint, RECEIVES_DIRECT, 0);
    if (!buffer)
        return;
    buffer->peer = peer;
    buffer->data = receive->data + receive->moved;
    buffer->header.bytes = (uint32_t)receive->bytes;
    union label label = label_for(receive->peer, receive->tag, receive->bytes, receive->moved);
    buffer->chunk.offset = (uint32_t)receive->moved;
    if (fi_trecv(endpoint->rails[0].ep, buffer->data, receive->bytes - receive->moved, NULL,
                 peer->handles[0], scramble(receive->tag, endpoint->own.salt, label), 0,
                 buffer) == 0)
        transfer_attach(receive, buffer);
    else
        pool_put(endpoint, buffer);
}

/* Follows every change to a receive: ends it, or prepares for what is still to come. */
static void settle(struct ofi_endpoint *endpoint, struct ofi_transfer *receive)
{
    struct ofi_buffer *direct = LIST_FIRST(&receive->buffers);
    bool whole = receive->matched && receive->moved == receive->bytes;
    bool over = whole || receive->error;
    if (direct) {
        bool stale =
            direct->header.bytes != receive->bytes || direct->chunk.offset != receive->moved;
        if ((over || stale) && !direct->withdrawn) {
            direct->withdrawn = true;
            fi_cancel(&endpoint->rails[direct->rail].ep->fid, direct);
        }
    } else if (over) {
        endpoint->unsure_receives -= receive->unsure;
        table_remove(&endpoint->receives, &receive->entry);
        transfer_end(endpoint, receive, whole ? 0 : receive->error);
    } else if (receive->bytes > OFI_EAGER_BYTES && endpoint->hooks) {
        offer_direct(endpoint, receive);
        bool unsure = LIST_EMPTY(&receive->buffers) ||
                      (receive->at_most && !receive->matched && endpoint->gets_shorter_chunks);
        endpoint->unsure_receives += unsure - receive->unsure;
        receive->unsure = unsure;
    }
}

void receive_fail(struct ofi_endpoint *endpoint, struct ofi_transfer *receive, int error)
{
    receive->error = receive->error ? receive->error : error;
    settle(endpoint, receive);
}

/* Says whether the receive takes a message of this length. */
static bool match(struct ofi_endpoint *endpoint, struct ofi_transfer *receive,
                  const struct header *header)
{
    receive->length = header->bytes;
    bool aside = header->bytes <= receive->aside.bytes;
    bool shorter = header->bytes < receive->bytes && receive->at_most && !receive->matched &&
                   (aside || !receive->aside.or_exact);
    if (header->bytes != receive->bytes && !shorter) {
        receive->error = receive->error ? receive->error : ERROR_WRONG_LENGTH;
        return false;
    }
    endpoint->gets_shorter_chunks |= shorter && header->bytes > OFI_EAGER_BYTES;
    if (shorter && aside)
        receive->data = receive->aside.data;
    receive->bytes = header->bytes;
    receive->matched = true;
    return true;
}

static void copy_in(struct ofi_endpoint *endpoint, struct ofi_transfer *receive,
                    struct ofi_buffer *buffer)
{
    if (match(endpoint, receive, &buffer->header) && buffer->chunk.bytes) {
        memcpy(receive->data + buffer->chunk.offset, buffer->payload, buffer->chunk.bytes);
        receive->moved += buffer->chunk.bytes;
    }
    pool_put(endpoint, buffer);
}

void receive_start(struct ofi_endpoint *endpoint, struct ofi_transfer *receive)
{
    table_insert(&endpoint->receives, &receive->entry, receive->tag);
    for (struct ofi_buffer *held;
         (held = find_message(endpoint, receive->tag, HOLDS_UNEXPECTED));) {
        table_remove(&endpoint->messages, &held->entry);
        copy_in(endpoint, receive, held);
        if (receive->moved == receive->bytes)
            break;
    }
    settle(endpoint, receive);
}

void receive_discard(struct ofi_endpoint *endpoint, struct ofi_transfer *receive)
{
    struct ofi_buffer *marker = pool_get_from_heap(DISCARDS_MESSAGE, 0);
    if (marker)
        table_insert(&endpoint->messages, &marker->entry, receive->tag);
    receive_fail(endpoint, receive, ERROR_CANCELLED);
}

/* ---- What arrives ---- */

/* On the heap it takes only its own size, and no locked memory. */
static void hold(struct ofi_endpoint *endpoint, struct ofi_buffer *buffer)
{
    struct ofi_buffer *copy =
        buffer->slab ? pool_get_from_heap(HOLDS_UNEXPECTED, buffer->chunk.bytes) : NULL;
    if (copy) {
        copy->header = buffer->header;
        copy->chunk = buffer->chunk;
        memcpy(copy->payload, buffer->payload, buffer->chunk.bytes);
        pool_put(endpoint, buffer);
        buffer = copy;
    }
    buffer->role = HOLDS_UNEXPECTED;
    table_insert(&endpoint->messages, &buffer->entry, buffer->header.tag);
}

void receive_data(struct ofi_endpoint *endpoint, struct ofi_buffer *buffer)
{
    struct ofi_transfer *receive = receive_find(endpoint, buffer->header.tag);
    if (receive) {
        copy_in(endpoint, receive, buffer);
        settle(endpoint, receive);
        return;
    }
    struct ofi_buffer *marker = find_message(endpoint, buffer->header.tag, DISCARDS_MESSAGE);
    if (!marker) {
        hold(endpoint, buffer);
        return;
    }
    table_remove(&endpoint->messages, &marker->entry);
    pool_put(endpoint, marker);
    pool_put(endpoint, buffer);
}

void receive_direct_completed(struct ofi_endpoint *endpoint, struct ofi_buffer *buffer,
                              size_t bytes, int error)
{
    struct ofi_transfer *receive = transfer_detach(buffer);
    bool withdrawn = buffer->withdrawn;
    pool_put(endpoint, buffer);
    if (!error) {
        receive->matched = true;
        receive->length = receive->bytes;
        receive->moved += bytes;
    }
    receive_fail(endpoint, receive, withdrawn ? 0 : error);
}

void receive_fetched(struct ofi_endpoint *endpoint, struct ofi_buffer *buffer, int error)
{
    buffer->peer->fetches--;
    endpoint->fetches--;
    buffer->header.source = buffer->peer->rank;
    if (!error) {
        receive_data(endpoint, buffer);
        return;
    }
    struct ofi_transfer *receive = receive_find(endpoint, buffer->header.tag);
    pool_put(endpoint, buffer);
    if (receive)
        receive_fail(endpoint, receive, error);
}

/* All that the peer sent before the probe has been taken in, or is being fetched. A message that
 * has begun to arrive is lost only if the connection broke. */
void receive_loss_probe(struct ofi_endpoint *endpoint, struct ofi_buffer *packet)
{
    struct ofi_transfer *receive = receive_find(endpoint, packet->header.tag);
    bool broken = packet->header.broken || packet->peer->broken;
    if (receive && !packet->peer->fetches && (broken || !receive->matched))
        receive_fail(endpoint, receive, broken ? ERROR_LOST : ERROR_NEVER_SENT);
    pool_put(endpoint, packet);
}
