/* Sending through libfabric's TCP providers, so that a send that is done is on its way.
 *
 * - A send that finds the socket full stays half-way until the peer reads. It cannot be cancelled,
 *   or it completes from a staging buffer that only later polls empty. So a send waits, and a chunk
 *   is cut, until the kernel surely has room for it.
 * - When two ranks dial each other at once, `net` may close the connection that it has just made,
 *   and a cut link may swallow a reset. Either way sends would complete and be lost. So data waits
 *   until the peer has been heard on the connection.
 *
 * The side that dialled knows its socket by the peer's listening address, and sends a handshake
 * with its own port, by which the other side knows the one it accepted. Where the socket cannot be
 * found, sends are copied, and complete when the peer acknowledges them. */
#include "ofi/tcp/tcp.h"

#include <linux/sock_diag.h>
#include <poll.h>

enum {
    FRESH_ROOM = 16 << 10,  /* Linux's initial send buffer */
    PACKET_COST = 2560,     /* the most that the kernel charges for a packet beside its data */
    HEADERS_COST = 128,     /* ours and the provider's */
    RESERVED_ROOM = 8 << 10 /* for handshakes, and the provider's own acknowledgements */
};

static const double first_ask_pause = 0.02;

struct handshake {
    in_port_t port; /* 0 says nothing */
    uint16_t wants_answer;
};

static bool is_disconnection(int error)
{
    return error == FI_ECONNREFUSED || error == FI_ENOTCONN || error == FI_ECONNRESET ||
           error == EPIPE;
}

/* ---- Handshakes ---- */

static void doubt(struct connection *connection)
{
    connection->confirmed = false;
    connection->ask_at = connection->ask_pause = 0;
}

static void doubt_all(struct ofi_endpoint *endpoint)
{
    for (struct peer *peer = NULL; (peer = peer_after(endpoint, peer));)
        doubt(connection_of(peer));
}

static void note_break(struct peer *peer)
{
    peer->broken |= connection_of(peer)->used;
    doubt(connection_of(peer));
}

static int inject(struct ofi_endpoint *endpoint, const struct peer *peer, in_port_t port, bool asks)
{
    struct {
        struct header header;
        struct handshake handshake;
    } packet = {peer_header(endpoint, peer, PACKET_HANDSHAKE, 0, sizeof packet.handshake),
                {port, asks}};
    return (int)-fi_inject(endpoint->rails[0].ep, &packet,
                           sizeof packet.header + sizeof packet.handshake, peer->handles[0]);
}

/* The provider refuses the first part until it has connected, and only then is there a port. */
static int send_handshake(struct ofi_endpoint *endpoint, struct peer *peer, bool asks)
{
    struct connection *connection = connection_of(peer);
    int error = inject(endpoint, peer, 0, asks);
    if (error) {
        peer->broken |= connection->used;
        return error;
    }
    connection->met = true;
    if (socket_is_known(endpoint, peer) || !socket_find(endpoint, peer, 0))
        return 0;
    return inject(endpoint, peer, socket_near_end(connection->socket).port, false);
}

static void hear_handshake(struct ofi_endpoint *endpoint, const struct ofi_buffer *packet)
{
    struct peer *peer = packet->peer;
    struct connection *connection = connection_of(peer);
    struct handshake handshake;
    memcpy(&handshake, packet->payload, sizeof handshake);
    if (handshake.wants_answer)
        send_handshake(endpoint, peer, false); /* if this fails, the peer asks again */
    if (handshake.port) {
        peer->broken |=
            connection->used && connection->far.port && connection->far.port != handshake.port;
        connection->dialled_from = handshake.port;
        socket_find(endpoint, peer, handshake.port);
    }
    if (!connection->confirmed) {
        connection->room = socket_is_known(endpoint, peer) ? 0 : FRESH_ROOM;
        peer->retry_at = 0;
    }
    connection->met = connection->confirmed = true;
}

/* Gives "try again", or a failure. A peer that is not polling gets ever fewer handshakes. */
static int ask_for_handshake(struct ofi_endpoint *endpoint, struct peer *peer)
{
    struct connection *connection = connection_of(peer);
    double now = seconds_now();
    if (now < connection->ask_at)
        return FI_EAGAIN;
    int error = send_handshake(endpoint, peer, true);
    if (!error) {
        connection->ask_pause += first_ask_pause + connection->ask_pause / 4;
        connection->ask_at = now + connection->ask_pause;
    }
    /* A provider that cannot connect may say why or not, as timing has it. Death is not ours to
     * declare, so both mean "not yet". */
    return !error || is_disconnection(error) ? FI_EAGAIN : error;
}

/* ---- Room in the socket ---- */

static size_t cost_of(size_t bytes) { return bytes + bytes / 8 + PACKET_COST + HEADERS_COST; }

static size_t bytes_within(size_t room)
{
    return room > cost_of(0) ? round_down((room - cost_of(0)) / 9 * 8, CACHE_LINE) : 0;
}

static bool has_room(struct connection *connection, size_t bytes)
{
    uint32_t memory[SK_MEMINFO_VARS];
    if (cost_of(bytes) > connection->room && connection->found && !connection->oversized &&
        getsockopt(connection->socket, SOL_SOCKET, SO_MEMINFO, memory,
                   &(socklen_t){sizeof memory}) == 0) {
        size_t all = memory[SK_MEMINFO_SNDBUF];
        size_t taken = memory[SK_MEMINFO_WMEM_QUEUED] + min_size(RESERVED_ROOM, all / 4);
        connection->room = max_size(all, taken) - taken;
    }
    return cost_of(bytes) <= connection->room;
}

/* Waiting for this keeps chunks large, and Linux enlarges only a buffer that is waited for. */
static bool is_writable(const struct connection *connection)
{
    return poll(&(struct pollfd){.fd = connection->socket, .events = POLLOUT}, 1, 0) > 0;
}

static int wait_for_room(const struct ofi_endpoint *endpoint, struct peer *peer)
{
    if (!socket_is_known(endpoint, peer))
        note_break(peer);
    return FI_EAGAIN;
}

static bool allows_direct(const struct ofi_endpoint *endpoint, struct peer *peer)
{
    return connection_of(peer)->found && !endpoint->provider.registers;
}

static int limit_chunk(struct ofi_endpoint *endpoint, struct peer *peer, size_t *bytes)
{
    struct connection *connection = connection_of(peer);
    if (!connection->confirmed)
        return ask_for_handshake(endpoint, peer);
    if (!connection->found || has_room(connection, *bytes))
        return 0;
    *bytes = bytes_within(connection->room);
    return is_writable(connection) && *bytes ? 0 : wait_for_room(endpoint, peer);
}

/* ---- Sending ---- */

static int before_send(struct ofi_endpoint *endpoint, struct ofi_buffer *buffer)
{
    struct connection *connection = connection_of(buffer->peer);
    if (!connection->confirmed)
        return ask_for_handshake(endpoint, buffer->peer);
    bool fits = has_room(connection, buffer->chunk.bytes);
    if (!fits && connection->found && !is_writable(connection))
        return wait_for_room(endpoint, buffer->peer);
    connection->room = fits ? connection->room - cost_of(buffer->chunk.bytes) : 0;
    buffer->oversized = !fits;
    connection->oversized += buffer->oversized;
    return 0;
}

static void leave_provider(struct ofi_buffer *buffer, int error)
{
    connection_of(buffer->peer)->oversized -= buffer->oversized;
    if (error)
        note_break(buffer->peer);
}

static void after_send(struct ofi_buffer *buffer, int error)
{
    if (error)
        leave_provider(buffer, error);
    else
        connection_of(buffer->peer)->used = true;
}

/* The peer may have reset the old connection, and be waiting on a new one. But a send that was
 * cancelled while it awaited its acknowledgement may have arrived, and must not arrive twice. And a
 * loss probe must not pass its message. */
static bool completed(struct ofi_buffer *buffer, int error)
{
    leave_provider(buffer, error);
    bool unsent = is_disconnection(error) ||
                  (error == FI_ECANCELED && !buffer->acknowledged && !buffer->oversized);
    return unsent && buffer->header.kind != PACKET_LOSS_PROBE;
}

const struct hooks tcp_hooks = {
    .connection_bytes = sizeof(struct connection),
    .allows_direct = allows_direct,
    .limit_chunk = limit_chunk,
    .before_send = before_send,
    .after_send = after_send,
    .completed = completed,
    .handshake = hear_handshake,
    .before_read = wildcard_post_if_due,
    .wildcard_completed = wildcard_completed,
    .silence = socket_silence,
    .reset = socket_reset,
    .cancelled = doubt_all,
    .closing = socket_leave_all,
};
