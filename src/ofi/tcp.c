/* What libfabric's TCP providers cannot do, done on their sockets.
 *
 * - A send that finds the socket full may complete from a staging buffer, which only later polls
 *   empty. So a send counts as done on completion only if the kernel surely had room for it; any
 *   other waits for the peer's acknowledgement.
 * - A message that is half-way cannot be cancelled, but resetting its socket ends it.
 *
 * The side that dialled knows its socket by the peer's listening address, and sends a greeting with
 * its own port, by which the other side knows the one it accepted. Where the socket cannot be
 * found, sends are acknowledged, and a stuck transfer costs the whole endpoint. */
#include "ofi/endpoint.h"

#include "base/util.h"

#include <dirent.h>
#include <limits.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>

enum {
    FRESH_ROOM = 16 << 10,  /* Linux's initial send buffer */
    PACKET_COST = 2560,     /* the most that the kernel charges for a packet beside its data */
    RESERVED_ROOM = 8 << 10 /* for the provider's own acknowledgements */
};

static in_port_t *port_of(union ip_address *ip)
{
    return ip->any.sa_family == AF_INET ? &ip->v4.sin_port : &ip->v6.sin6_port;
}

static bool same_end(const union ip_address *a, const union ip_address *b)
{
    if (a->any.sa_family != b->any.sa_family)
        return false;
    if (a->any.sa_family == AF_INET)
        return a->v4.sin_port == b->v4.sin_port && a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr;
    return a->v6.sin6_port == b->v6.sin6_port &&
           IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr);
}

static union ip_address listener_of(const struct ofi_endpoint *endpoint, int rank)
{
    union ip_address ip;
    memcpy(&ip, endpoint->cards[rank].name, sizeof ip);
    return ip;
}

static union ip_address near_end(int socket)
{
    union ip_address ip = {0};
    socklen_t bytes = sizeof ip;
    getsockname(socket, &ip.any, &bytes);
    return ip;
}

/* Ephemeral ports are shared among destinations, so an accepted socket is known by both ends. */
static bool leads_to(const struct ofi_endpoint *endpoint, const struct peer *peer, int socket,
                     const union ip_address *wanted)
{
    union ip_address far = {0};
    socklen_t bytes = sizeof far;
    if (getpeername(socket, &far.any, &bytes) != 0 || !same_end(&far, wanted))
        return false;
    union ip_address theirs = listener_of(endpoint, peer->rank);
    if (same_end(wanted, &theirs))
        return true;
    union ip_address near = near_end(socket);
    union ip_address ours = listener_of(endpoint, endpoint->rank);
    return same_end(&near, &ours);
}

static void tune(int socket)
{
    /* A system-wide limit on unsent bytes would make a socket refuse data while it has room. */
    int unlimited = INT_MAX;
    setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unlimited, sizeof unlimited);
}

/* Takes the process's socket whose other end is `far`, if there is exactly one. */
static bool adopt(struct ofi_endpoint *endpoint, struct peer *peer, union ip_address far)
{
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return false;
    int found = -1;
    int matches = 0;
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        int socket = (int)strtol(entry->d_name, NULL, 10);
        if (entry->d_name[0] != '.' && leads_to(endpoint, peer, socket, &far)) {
            found = socket;
            matches++;
        }
    }
    closedir(descriptors);
    if (matches != 1)
        return false;
    peer->connection.socket = found;
    peer->connection.far = far;
    tune(found);
    return true;
}

/* The provider closes sockets without telling us, and the number may be in other use by now. */
static bool has_socket(const struct ofi_endpoint *endpoint, struct peer *peer)
{
    struct connection *connection = &peer->connection;
    if (connection->socket >= 0 && !leads_to(endpoint, peer, connection->socket, &connection->far))
        connection->socket = -1;
    return connection->socket >= 0;
}

/* ---- Greetings ---- */

void tcp_listen(struct ofi_endpoint *endpoint)
{
    endpoint->greeting_receive.kind = TRANSFER_GREETING;
    endpoint->listening = fi_recv(endpoint->ep, &endpoint->greeting, sizeof endpoint->greeting,
                                  NULL, FI_ADDR_UNSPEC, endpoint->greeting_receive.context) == 0;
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
    union ip_address far = listener_of(endpoint, greeting.rank);
    *port_of(&far) = (in_port_t)greeting.port;
    if (greeting.port)
        adopt(endpoint, endpoint->peers[greeting.rank], far);
}

static int greet(struct ofi_endpoint *endpoint, const struct peer *peer, in_port_t port)
{
    struct greeting greeting = {endpoint->cards[peer->rank].salt, endpoint->rank, port};
    return (int)-fi_inject(endpoint->ep, &greeting, sizeof greeting, peer->address);
}

/* The first greeting only makes the provider connect: it is refused until that is done. */
static int connect_to(struct ofi_endpoint *endpoint, struct peer *peer)
{
    struct connection *connection = &peer->connection;
    int error = has_socket(endpoint, peer) ? 0 : greet(endpoint, peer, 0);
    if (!error && connection->socket < 0 &&
        adopt(endpoint, peer, listener_of(endpoint, peer->rank))) {
        union ip_address near = near_end(connection->socket);
        error = greet(endpoint, peer, *port_of(&near));
    }
    connection->greeted = !error;
    connection->room = FRESH_ROOM;
    /* A provider that cannot connect may say why or not, as timing has it. Death is not ours to
     * declare, so both mean "not yet". */
    return error == FI_ECONNREFUSED || error == FI_ENOTCONN ? FI_EAGAIN : error;
}

/* ---- Sending ---- */

static size_t cost_of(const struct ofi_transfer *send)
{
    return send->bytes + send->bytes / 8 + PACKET_COST;
}

static void measure_room(const struct ofi_endpoint *endpoint, struct peer *peer)
{
    struct connection *connection = &peer->connection;
    uint32_t memory[SK_MEMINFO_VARS];
    socklen_t bytes = sizeof memory;
    if (!has_socket(endpoint, peer) ||
        getsockopt(connection->socket, SOL_SOCKET, SO_MEMINFO, memory, &bytes) != 0)
        return;
    size_t taken = memory[SK_MEMINFO_WMEM_QUEUED] + connection->unacknowledged + RESERVED_ROOM;
    connection->room = max_size(memory[SK_MEMINFO_SNDBUF], taken) - taken;
}

int tcp_prepare_send(struct ofi_endpoint *endpoint, struct peer *peer, struct ofi_transfer *send)
{
    struct connection *connection = &peer->connection;
    int error = connection->greeted ? 0 : connect_to(endpoint, peer);
    if (error)
        return error;
    size_t cost = cost_of(send);
    if (cost > connection->room)
        measure_room(endpoint, peer);
    send->acknowledged = cost > connection->room;
    connection->room -= min_size(cost, connection->room);
    if (send->acknowledged)
        connection->unacknowledged += cost;
    return 0;
}

void tcp_settle_send(struct peer *peer, const struct ofi_transfer *send, int error)
{
    if (send->acknowledged)
        peer->connection.unacknowledged -= cost_of(send);
    if (error)
        peer->connection.greeted = false;
}

/* Unlike shutdown, this drops what is queued, and tells the peer at once. */
bool tcp_sever(struct ofi_endpoint *endpoint, struct peer *peer)
{
    struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    peer->connection.greeted = false;
    return has_socket(endpoint, peer) &&
           connect(peer->connection.socket, &nowhere, sizeof nowhere) == 0;
}
