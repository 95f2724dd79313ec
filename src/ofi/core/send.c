/* Sending. A send is put in buffers, each buffer is queued until the provider takes it, and the
 * send ends with its last buffer. The fetch of a peer's chunk waits in the same queue. */
#include "ofi/core/endpoint.h"

enum {
    CHUNKS_PER_RAIL = 4, /* that are copied for one peer at a time */
    STRIPED_BYTES = 64 << 10
};

static const double longest_retry_pause = 0.02;

static int home_rail(const struct ofi_endpoint *endpoint, const struct peer *peer)
{
    return endpoint->provider.home < peer->rails ? endpoint->provider.home : 0;
}

/* ---- Ending ---- */

static void end_if_over(struct ofi_endpoint *endpoint, struct ofi_transfer *send)
{
    if (LIST_EMPTY(&send->buffers) && send->moved == send->bytes)
        transfer_end(endpoint, send, send->error);
}

static void uncount(struct ofi_buffer *buffer)
{
    buffer->peer->chunks_copied -= buffer->counted;
    buffer->counted = false;
}

void send_fail(struct ofi_endpoint *endpoint, struct ofi_transfer *send, int error)
{
    struct peer *peer = peer_find(endpoint, send->peer);
    if (send->moved < send->bytes)
        TAILQ_REMOVE(&peer->uncut, send, link);
    send->moved = send->bytes;
    send->error = send->error ? send->error : error;
    for (struct ofi_buffer *buffer = LIST_FIRST(&send->buffers), *next; buffer; buffer = next) {
        next = LIST_NEXT(buffer, sibling);
        if (!buffer->posted || !is_direct(buffer))
            transfer_detach(buffer);
        uncount(buffer); /* a chunk that is lent may never be released */
        if (!buffer->posted) {
            TAILQ_REMOVE(&peer->queued, buffer, link);
            pool_put(endpoint, buffer);
        }
    }
    end_if_over(endpoint, send);
}

static void finish(struct ofi_endpoint *endpoint, struct ofi_buffer *buffer, int error)
{
    struct ofi_transfer *send = transfer_detach(buffer);
    buffer->peer->broken |= error != 0;
    if (buffer->role == FETCHES_CHUNK || buffer->role == RELEASES_CHUNK) {
        receive_fetched(endpoint, buffer, buffer->role == FETCHES_CHUNK ? error : 0);
        return;
    }
    uncount(buffer);
    pool_put(endpoint, buffer);
    if (send && error)
        send_fail(endpoint, send, error);
    else if (send)
        end_if_over(endpoint, send);
}

/* ---- Posting ---- */

static uint64_t flags_for(const struct ofi_endpoint *endpoint, const struct ofi_buffer *buffer)
{
    if (buffer->acknowledged || buffer->oversized)
        return FI_COMPLETION | FI_TRANSMIT_COMPLETE;
    return FI_COMPLETION |
           (endpoint->hooks ? FI_INJECT_COMPLETE : FI_INJECT | FI_TRANSMIT_COMPLETE);
}

static int post_packet(const struct ofi_endpoint *endpoint, struct ofi_buffer *buffer)
{
    void *descriptor = pool_descriptor(buffer);
    size_t bytes = buffer->role == SENDS_PACKET ? buffer->chunk.bytes : 0;
    buffer->header.broken = buffer->peer->broken;
    struct fi_msg message = {.msg_iov =
                                 &(struct iovec){&buffer->header, sizeof buffer->header + bytes},
                             .desc = &descriptor,
                             .iov_count = 1,
                             .addr = buffer->peer->handles[buffer->rail],
                             .context = buffer};
    return (int)-fi_sendmsg(endpoint->rails[buffer->rail].ep, &message,
                            flags_for(endpoint, buffer));
}

static int post_fetch(const struct ofi_endpoint *endpoint, struct ofi_buffer *buffer)
{
    return (int)-fi_read(endpoint->rails[buffer->rail].ep, buffer->payload, buffer->chunk.bytes,
                         pool_descriptor(buffer), buffer->peer->handles[buffer->rail],
                         buffer->chunk.address, buffer->chunk.key, buffer);
}

static int post_chunk(const struct ofi_endpoint *endpoint, struct ofi_buffer *buffer)
{
    union label label =
        label_for(endpoint->rank, buffer->header.tag, buffer->header.bytes, buffer->chunk.offset);
    void *descriptor = pool_descriptor(buffer);
    struct fi_msg_tagged message = {.msg_iov = &(struct iovec){buffer->data, buffer->chunk.bytes},
                                    .desc = &descriptor,
                                    .iov_count = 1,
                                    .addr = buffer->peer->handles[0],
                                    .tag = scramble(buffer->header.tag, buffer->header.salt, label),
                                    .context = buffer,
                                    .data = label.cq_data};
    return (int)-fi_tsendmsg(endpoint->rails[0].ep, &message,
                             flags_for(endpoint, buffer) | FI_REMOTE_CQ_DATA);
}

static int post(struct ofi_endpoint *endpoint, struct ofi_buffer *buffer)
{
    const struct hooks *hooks = endpoint->hooks;
    int error = hooks ? hooks->before_send(endpoint, buffer) : 0;
    if (error)
        return error;
    switch (buffer->role) {
    case SENDS_CHUNK: error = post_chunk(endpoint, buffer); break;
    case FETCHES_CHUNK: error = post_fetch(endpoint, buffer); break;
    default: error = post_packet(endpoint, buffer);
    }
    if (hooks)
        hooks->after_send(buffer, error);
    return error;
}

/* A copy that the kernel or the card has taken needs nothing more from its send. */
static void note_posted(struct ofi_endpoint *endpoint, struct ofi_buffer *buffer)
{
    buffer->posted = true;
    endpoint->unacknowledged += !buffer->acknowledged;
    if (buffer->owner && !is_direct(buffer) && !buffer->acknowledged && !buffer->oversized)
        end_if_over(endpoint, transfer_detach(buffer));
}

/* ---- Filling buffers ---- */

/* Off TCP, a send may need more polls until it has arrived, unless the card takes all of it. */
static void enqueue(struct ofi_endpoint *endpoint, struct peer *peer, struct ofi_buffer *buffer,
                    struct ofi_transfer *send)
{
    buffer->peer = peer;
    buffer->rail = home_rail(endpoint, peer);
    bool injected =
        sizeof buffer->header + buffer->chunk.bytes <= endpoint->provider.inject_bytes &&
        buffer->role == SENDS_PACKET;
    buffer->acknowledged = !(endpoint->hooks || injected) || (send && send->assured);
    if (send)
        transfer_attach(send, buffer);
    TAILQ_INSERT_TAIL(&peer->queued, buffer, link);
}

/* Puts the chunk where the peer can read it, and queues a packet that says so. */
static void lend(struct ofi_endpoint *endpoint, struct peer *peer, struct ofi_transfer *send,
                 struct ofi_buffer *buffer, struct ofi_buffer *announcement)
{
    enqueue(endpoint, peer, announcement, send);
    if (send->bytes >= STRIPED_BYTES)
        announcement->rail = (int)((announcement->rail + peer->chunks_cut) % peer->rails);
    buffer->peer = peer;
    buffer->rail = announcement->rail;
    buffer->posted = true;
    pool_expose(endpoint, buffer);
    transfer_attach(send, buffer);
    TAILQ_INSERT_TAIL(&peer->lent, buffer, link);
    announcement->header = buffer->header;
    memcpy(announcement->payload, &buffer->chunk, sizeof buffer->chunk);
}

/* Queues the send's next chunk. */
static int cut_chunk(struct ofi_endpoint *endpoint, struct peer *peer, struct ofi_transfer *send)
{
    const struct hooks *hooks = endpoint->hooks;
    size_t bytes = send->bytes - send->moved;
    int error = hooks ? hooks->limit_chunk(endpoint, peer, &bytes) : 0;
    if (error)
        return error;
    bool direct = hooks && hooks->allows_direct(endpoint, peer);
    if (!direct && peer->chunks_copied >= CHUNKS_PER_RAIL * peer->rails)
        return FI_EAGAIN;
    bytes = direct ? bytes : min_size(bytes, CHUNK_BYTES);
    struct ofi_buffer *buffer = pool_get(endpoint, SENDS_CHUNK, direct ? 0 : bytes);
    struct ofi_buffer *announcement =
        buffer && !hooks ? pool_get(endpoint, SENDS_PACKET, sizeof(struct chunk)) : NULL;
    if (!buffer || !(hooks || announcement)) {
        if (buffer)
            pool_put(endpoint, buffer);
        return peer->chunks_copied ? FI_EAGAIN : FI_ENOMEM;
    }

    buffer->header = peer_header(endpoint, peer, PACKET_ANNOUNCEMENT, send->tag, send->bytes);
    buffer->chunk = (struct chunk){.offset = (uint32_t)send->moved, .bytes = (uint32_t)bytes};
    if (direct)
        buffer->data = send->data + send->moved;
    else
        memcpy(buffer->payload, send->data + send->moved, bytes);
    if (hooks)
        enqueue(endpoint, peer, buffer, send);
    else
        lend(endpoint, peer, send, buffer, announcement);
    buffer->counted = !direct;
    peer->chunks_copied += !direct;
    peer->chunks_cut++;
    send->moved += bytes;
    if (send->moved == send->bytes)
        TAILQ_REMOVE(&peer->uncut, send, link);
    return 0;
}

/* ---- Draining a peer's queues ---- */

/* Posts the first buffer, or else cuts one, so packets pass the long sends that wait. Says whether
 * it got anywhere. */
static bool step(struct ofi_endpoint *endpoint, struct peer *peer)
{
    struct ofi_buffer *buffer = TAILQ_FIRST(&peer->queued);
    struct ofi_transfer *send = TAILQ_FIRST(&peer->uncut);
    int error = UNLIKELY(!peer->resolved) ? FI_EAGAIN
                : buffer                  ? post(endpoint, buffer)
                : send                    ? cut_chunk(endpoint, peer, send)
                                          : FI_EAGAIN;
    if (error == FI_EAGAIN)
        return false;
    if (buffer)
        TAILQ_REMOVE(&peer->queued, buffer, link);
    if (buffer && error)
        finish(endpoint, buffer, error);
    else if (buffer)
        note_posted(endpoint, buffer);
    else if (error)
        send_fail(endpoint, send, error);
    return true;
}

/* Each try at a dead peer opens a socket, so the pause grows with the time it has been refusing. */
static void advance(struct ofi_endpoint *endpoint, struct peer *peer)
{
    bool moved = false;
    while (step(endpoint, peer))
        moved = true;
    bool waits = !TAILQ_EMPTY(&peer->queued) || !TAILQ_EMPTY(&peer->uncut);
    if (waits) {
        double now = seconds_now();
        if (moved || !peer->backlogged)
            peer->refused_at = now;
        double pause = (now - peer->refused_at) / 16;
        peer->retry_at = now + (pause < longest_retry_pause ? pause : longest_retry_pause);
    }
    if (waits && !peer->backlogged)
        LIST_INSERT_HEAD(&endpoint->backlog, peer, backlog);
    else if (!waits && peer->backlogged)
        LIST_REMOVE(peer, backlog);
    peer->backlogged = waits;
}

void send_retry_backlog(struct ofi_endpoint *endpoint)
{
    double now = seconds_now();
    for (struct peer *peer = LIST_FIRST(&endpoint->backlog), *next; peer; peer = next) {
        next = LIST_NEXT(peer, backlog);
        if (now >= peer->retry_at)
            advance(endpoint, peer);
    }
}

/* The chunk goes to its receive only after this, or its sender could wait for a rank that has left.
 */
static void turn_to_release(const struct ofi_endpoint *endpoint, struct ofi_buffer *buffer)
{
    buffer->role = RELEASES_CHUNK;
    buffer->header = peer_header(endpoint, buffer->peer, PACKET_RELEASE, buffer->header.tag,
                                 buffer->header.bytes);
    buffer->header.offset = buffer->chunk.offset;
}

void send_completed(struct ofi_endpoint *endpoint, struct ofi_buffer *buffer, int error)
{
    struct peer *peer = buffer->peer;
    buffer->posted = false;
    endpoint->unacknowledged -= !buffer->acknowledged;
    bool again = endpoint->hooks && endpoint->hooks->completed(buffer, error);
    if (buffer->role == FETCHES_CHUNK && !error) {
        turn_to_release(endpoint, buffer);
        again = true;
    }
    if (UNLIKELY(again) && !(buffer->owner && buffer->owner->error)) {
        TAILQ_INSERT_HEAD(&peer->queued, buffer, link);
        advance(endpoint, peer);
    } else {
        finish(endpoint, buffer, error);
        peer->retry_at = 0;
    }
}

void send_released(struct ofi_endpoint *endpoint, const struct ofi_buffer *packet)
{
    struct ofi_buffer *buffer = TAILQ_FIRST(&packet->peer->lent);
    while (buffer && (buffer->header.tag != packet->header.tag ||
                      buffer->chunk.offset != packet->header.offset))
        buffer = TAILQ_NEXT(buffer, link);
    if (!buffer)
        return;
    TAILQ_REMOVE(&packet->peer->lent, buffer, link);
    finish(endpoint, buffer, 0);
    packet->peer->retry_at = 0;
}

/* ---- Starting ---- */

static bool queue_packet(struct ofi_endpoint *endpoint, struct peer *peer, struct header header,
                         struct ofi_transfer *send)
{
    size_t bytes = min_size(header.bytes - header.offset, endpoint->packet_bytes);
    struct ofi_buffer *buffer = pool_get(endpoint, SENDS_PACKET, bytes);
    if (!buffer)
        return false;
    buffer->header = header;
    if (send && bytes)
        memcpy(buffer->payload, send->data + header.offset, bytes);
    enqueue(endpoint, peer, buffer, send);
    return true;
}

static void queue_packets(struct ofi_endpoint *endpoint, struct peer *peer,
                          struct ofi_transfer *send)
{
    struct header header = peer_header(endpoint, peer, PACKET_MESSAGE, send->tag, send->bytes);
    send->moved = send->bytes;
    do {
        if (!queue_packet(endpoint, peer, header, send)) {
            send_fail(endpoint, send, FI_ENOMEM);
            return;
        }
        header.offset += (uint32_t)endpoint->packet_bytes;
    } while (header.offset < header.bytes);
}

void send_start(struct ofi_endpoint *endpoint, struct peer *peer, struct ofi_transfer *send)
{
    bool refused = !TAILQ_EMPTY(&peer->queued);
    if (send->bytes > OFI_EAGER_BYTES)
        TAILQ_INSERT_TAIL(&peer->uncut, send, link);
    else
        queue_packets(endpoint, peer, send);
    if (!refused)
        advance(endpoint, peer);
}

void send_loss_probe(struct ofi_endpoint *endpoint, struct peer *peer, uint64_t tag)
{
    if (queue_packet(endpoint, peer, peer_header(endpoint, peer, PACKET_LOSS_PROBE, tag, 0), NULL))
        advance(endpoint, peer);
}

bool send_fetch(struct ofi_endpoint *endpoint, const struct ofi_buffer *announcement)
{
    struct peer *peer = announcement->peer;
    struct ofi_buffer *buffer = pool_get(endpoint, FETCHES_CHUNK, announcement->chunk.bytes);
    if (!buffer)
        return false;
    enqueue(endpoint, peer, buffer, NULL);
    buffer->rail = announcement->rail;
    buffer->header = announcement->header;
    buffer->chunk = announcement->chunk;
    peer->fetches++;
    endpoint->fetches++;
    advance(endpoint, peer);
    return true;
}
