/* Sending through libfabric's TCP providers, so that a send that is done is on its way.
 *
 * - A send that finds the socket full stays half-way until the peer reads. It cannot be cancelled,
 *   or it completes from a staging buffer that only later polls empty. So a message goes in pieces,
 *   each of which the kernel surely has room for.
 * - When two ranks dial each other at once, `net` may close the connection that it has just made,
 *   and a cut link may swallow a reset. Either way sends would complete and be lost. So data waits
 *   until the peer has been heard on the connection.
 *
 * The side that dialled knows its socket by the peer's listening address, and sends a greeting with
 * its own port, by which the other side knows the one it accepted. Where the socket cannot be
 * found, sends go whole and wait for the peer's word, and a stuck one costs the whole endpoint. */
#include "ofi/endpoint.h"

#include "base/util.h"

#include <linux/sock_diag.h>
#include <poll.h>

enum {
    FRESH_ROOM = 16 << 10,  /* Linux's initial send buffer */
    PACKET_COST = 2560,     /* the most that the kernel charges for a packet beside its data */
    RESERVED_ROOM = 8 << 10 /* for the provider's own acknowledgements */
};

static const double first_ask_pause = 0.02;

static bool is_disconnection(int error)
{
    return error == FI_ECONNREFUSED || error == FI_ENOTCONN || error == FI_ECONNRESET ||
           error == EPIPE;
}

/* ---- Greetings ---- */

void tcp_listen(struct ofi_endpoint *endpoint)
{
    endpoint->listening = fi_recv(endpoint->ep, &endpoint->greeting, sizeof endpoint->greeting,
                                  NULL, FI_ADDR_UNSPEC, endpoint->greeting_receive.context) == 0;
}

static int inject(struct ofi_endpoint *endpoint, const struct peer *peer, in_port_t port, bool asks)
{
    struct greeting greeting = {endpoint->cards[peer->rank].salt, endpoint->rank, port, asks,
                                peer->connection.doubted};
    return (int)-fi_inject(endpoint->ep, &greeting, sizeof greeting, peer->address);
}

/* The provider refuses the first part until it has connected, and only then is there a port. */
static int greet(struct ofi_endpoint *endpoint, struct peer *peer, bool asks)
{
    int error = inject(endpoint, peer, 0, asks);
    if (error)
        return error;
    peer->connection.met = true;
    if (socket_is_known(endpoint, peer) || !socket_find(endpoint, peer, 0))
        return 0;
    return inject(endpoint, peer, socket_near_end(peer->connection.socket).port, false);
}

void tcp_greeted(struct ofi_endpoint *endpoint, bool intact)
{
    struct greeting greeting = endpoint->greeting;
    endpoint->listening = false;
    if (!intact || greeting.salt != endpoint->cards[endpoint->rank].salt || greeting.rank < 0 ||
        greeting.rank >= endpoint->ranks)
        return;
    if (!endpoint->peers[greeting.rank] && peer_add(endpoint, greeting.rank) != 0)
        return;
    struct peer *peer = endpoint->peers[greeting.rank];
    struct connection *connection = &peer->connection;
    connection->doubted |= greeting.doubted;
    if (greeting.wants_answer)
        greet(endpoint, peer, false); /* if this fails, the peer asks again */
    if (greeting.port)
        socket_find(endpoint, peer, greeting.port);
    if (!connection->confirmed) {
        connection->room = socket_is_known(endpoint, peer) ? 0 : FRESH_ROOM;
        peer->retry_at = 0;
    }
    connection->met = connection->confirmed = true;
}

void tcp_check_reachable(struct ofi_endpoint *endpoint, struct peer *peer)
{
    if (peer->connection.met || TAILQ_EMPTY(&peer->posted) || !out_of_descriptors(1))
        return;
    for (struct ofi_transfer *each = TAILQ_FIRST(&peer->posted); each;
         each = TAILQ_NEXT(each, link))
        abandon_posted(endpoint, each, FI_EMFILE);
}

static void doubt(struct connection *connection)
{
    connection->doubted |= connection->confirmed;
    connection->confirmed = false;
    connection->ask_at = connection->ask_pause = 0;
}

void tcp_doubt_all(struct ofi_endpoint *endpoint)
{
    for (struct peer *peer = LIST_FIRST(&endpoint->known); peer; peer = LIST_NEXT(peer, known))
        doubt(&peer->connection);
}

/* Gives "try again", or a failure. A peer that is not polling gets ever fewer greetings. */
static int ask_for_a_word(struct ofi_endpoint *endpoint, struct peer *peer)
{
    struct connection *connection = &peer->connection;
    double now = seconds_now();
    if (now < connection->ask_at)
        return FI_EAGAIN;
    int error = greet(endpoint, peer, true);
    if (!error) {
        connection->ask_pause += first_ask_pause + connection->ask_pause / 4;
        connection->ask_at = now + connection->ask_pause;
    }
    /* A provider that cannot connect may say why or not, as timing has it. Death is not ours to
     * declare, so both mean "not yet". */
    return !error || is_disconnection(error) ? FI_EAGAIN : error;
}

/* ---- Sending ---- */

static size_t cost_of(size_t bytes) { return bytes + bytes / 8 + PACKET_COST; }

static size_t bytes_within(size_t room)
{
    return room > PACKET_COST ? round_down((room - PACKET_COST) / 9 * 8, CACHE_LINE) : 0;
}

static void measure_room(struct connection *connection)
{
    uint32_t memory[SK_MEMINFO_VARS];
    socklen_t bytes = sizeof memory;
    if (getsockopt(connection->socket, SOL_SOCKET, SO_MEMINFO, memory, &bytes) != 0)
        return;
    size_t all = memory[SK_MEMINFO_SNDBUF];
    size_t taken = memory[SK_MEMINFO_WMEM_QUEUED] + min_size(RESERVED_ROOM, all / 4);
    connection->room = max_size(all, taken) - taken;
}

/* Waiting for this keeps pieces large, and Linux enlarges only a buffer that is waited for. */
static bool is_writable(int socket)
{
    return poll(&(struct pollfd){.fd = socket, .events = POLLOUT}, 1, 0) > 0;
}

int tcp_prepare_send(struct ofi_endpoint *endpoint, struct peer *peer, struct ofi_transfer *send)
{
    struct connection *connection = &peer->connection;
    if (connection->parted)
        return FI_EAGAIN;
    if (!connection->confirmed)
        return ask_for_a_word(endpoint, peer);
    if (cost_of(send->piece) > connection->room && connection->socket >= 0 &&
        !connection->oversized)
        measure_room(connection);
    bool fits = cost_of(send->piece) <= connection->room;
    if (!fits && connection->socket >= 0) {
        send->piece = bytes_within(connection->room);
        if (!is_writable(connection->socket) || send->piece == 0) {
            if (!socket_is_known(endpoint, peer))
                doubt(connection);
            return FI_EAGAIN;
        }
        connection->parted = send;
        fits = true;
    }
    connection->room = fits ? connection->room - cost_of(send->piece) : 0;
    send->oversized = !fits;
    connection->oversized += send->oversized;
    return 0;
}

void tcp_settle_send(struct peer *peer, const struct ofi_transfer *send, int error)
{
    struct connection *connection = &peer->connection;
    connection->oversized -= send->oversized;
    if (connection->parted == send)
        connection->parted = NULL;
    if (error)
        doubt(connection);
}

/* The peer may have reset the old connection, and be waiting on a new one. But a send that was
 * cancelled while it awaited the peer's word may have arrived, and must not arrive twice. */
bool tcp_may_resend(const struct ofi_transfer *send, int error)
{
    return is_disconnection(error) || (error == FI_ECANCELED && !send->assured && !send->oversized);
}
