/* What libfabric's TCP providers cannot do, done on their sockets.
 *
 * - A send that finds the socket full stays half-way until the peer reads. It cannot be cancelled,
 *   or it completes from a staging buffer that only later polls empty. So a message goes in pieces,
 *   each of which the kernel surely has room for.
 * - When two ranks dial each other at once, `net` may close the connection that it has just made,
 *   and a cut link may swallow a reset. Either way sends would complete and be lost. So data waits
 *   until the peer has been heard on the connection.
 * - A piece that a dead link has cut in two cannot be cancelled, but resetting its socket ends it.
 *
 * The side that dialled knows its socket by the peer's listening address, and sends a greeting with
 * its own port, by which the other side knows the one it accepted. Where the socket cannot be
 * found, sends go whole and wait for the peer's word, and a stuck one costs the whole endpoint. */
#include "ofi/endpoint.h"

#include "base/util.h"

#include <dirent.h>
#include <limits.h>
#include <linux/sock_diag.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>

enum {
    FRESH_ROOM = 16 << 10,  /* Linux's initial send buffer */
    PACKET_COST = 2560,     /* the most that the kernel charges for a packet beside its data */
    RESERVED_ROOM = 8 << 10 /* for the provider's own acknowledgements */
};

enum { KEEPALIVE_SECONDS = 5, KEEPALIVE_PROBES = 127 };
enum { PLUG_BYTES = 256, PLUG_HEADER_BYTES = 24 };

static const double first_ask_pause = 0.02;
static const double closing_patience = 1;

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

static void tune(const struct ofi_endpoint *endpoint, int socket)
{
    /* A system-wide limit on unsent bytes would make a socket refuse data while it has room. */
    int unlimited = INT_MAX;
    setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unlimited, sizeof unlimited);

    /* A rank that only receives has no other way to learn of a reset that the network lost. The
     * most probes allowed make a silent peer last ten minutes. */
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_SECONDS}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &(int){KEEPALIVE_SECONDS}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPCNT, &(int){KEEPALIVE_PROBES}, sizeof(int));
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));

    /* BBR paces by timer to spare distant routers. Within a subnet that only holds bursts back. */
    char control[16] = "";
    socklen_t bytes = sizeof control - 1;
    if (endpoint->one_subnet &&
        getsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, control, &bytes) == 0 &&
        strncmp(control, "bbr", strlen("bbr")) == 0)
        setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno"));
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
    tune(endpoint, found);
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

/* The bytes that the peer's kernel has yet to confirm. */
static int undelivered(const struct ofi_endpoint *endpoint, struct peer *peer)
{
    int bytes = 0;
    if (has_socket(endpoint, peer))
        ioctl(peer->connection.socket, SIOCOUTQ, &bytes);
    return bytes;
}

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
    struct greeting greeting = {endpoint->cards[peer->rank].salt, endpoint->rank, port, asks};
    return (int)-fi_inject(endpoint->ep, &greeting, sizeof greeting, peer->address);
}

/* The provider refuses the first part until it has connected, and only then is there a port. */
static int greet(struct ofi_endpoint *endpoint, struct peer *peer, bool asks)
{
    int error = inject(endpoint, peer, 0, asks);
    if (error)
        return error;
    peer->connection.met = true;
    if (has_socket(endpoint, peer) || !adopt(endpoint, peer, listener_of(endpoint, peer->rank)))
        return 0;
    union ip_address near = near_end(peer->connection.socket);
    return inject(endpoint, peer, *port_of(&near), false);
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
    if (greeting.wants_answer)
        greet(endpoint, peer, false); /* if this fails, the peer asks again */
    union ip_address far = listener_of(endpoint, greeting.rank);
    *port_of(&far) = greeting.port;
    if (greeting.port)
        adopt(endpoint, peer, far);
    if (!connection->confirmed) {
        connection->room = has_socket(endpoint, peer) ? 0 : FRESH_ROOM;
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

/* Waiting until it is keeps pieces large. And Linux enlarges only a buffer that has been waited on.
 */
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
            if (!has_socket(endpoint, peer))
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

/* ---- A dead link ---- */

double tcp_silence(const struct ofi_endpoint *endpoint, struct peer *peer)
{
    struct tcp_info info = {0};
    if (has_socket(endpoint, peer))
        getsockopt(peer->connection.socket, IPPROTO_TCP, TCP_INFO, &info,
                   &(socklen_t){sizeof info});
    return info.tcpi_last_data_recv * 1e-3;
}

/* Connecting to nowhere drops what is queued and tells the peer at once; the shutdown wakes our own
 * provider. */
bool tcp_sever(struct ofi_endpoint *endpoint, struct peer *peer)
{
    struct connection *connection = &peer->connection;
    struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    doubt(connection);
    bool found =
        has_socket(endpoint, peer) || adopt(endpoint, peer, listener_of(endpoint, peer->rank));
    if (!found || connect(connection->socket, &nowhere, sizeof nowhere) != 0)
        return false;
    shutdown(connection->socket, SHUT_RDWR);
    return true;
}

/* ---- Closing ---- */

static bool is_a_peers(const struct ofi_endpoint *endpoint, int socket)
{
    const struct peer *peer = LIST_FIRST(&endpoint->known);
    while (peer && peer->connection.socket != socket)
        peer = LIST_NEXT(peer, known);
    return peer != NULL;
}

/* `net` leaks a socket that it has accepted if nothing has come on it yet, but closes one that it
 * finds at its end. The listener goes too, so that there are no more. */
static void turn_callers_away(struct ofi_endpoint *endpoint)
{
    union ip_address ours = listener_of(endpoint, endpoint->rank);
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return;
    for (const struct dirent *entry; (entry = readdir(descriptors));) {
        int socket = (int)strtol(entry->d_name, NULL, 10);
        int type = 0;
        union ip_address near = near_end(socket);
        if (near.any.sa_family != AF_UNSPEC && same_end(&near, &ours) &&
            getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
            type == SOCK_STREAM && !is_a_peers(endpoint, socket))
            shutdown(socket, SHUT_RD);
    }
    closedir(descriptors);
    fi_cq_read(endpoint->cq, NULL, 0);
}

/* A `net` that the host loaded keeps small messages for later receives, and drops them when it
 * reads the end of their stream. So each stream ends in a plug that is too long to keep and that no
 * receive matches: the peer reads past it only after stashing all that came before. */
void tcp_take_leave(struct ofi_endpoint *endpoint)
{
    static const char plug[PLUG_BYTES];
    uint64_t tag = hash_word(0, endpoint->cards[endpoint->rank].salt) & endpoint->tag_mask;
    for (struct peer *peer = LIST_FIRST(&endpoint->known); peer; peer = LIST_NEXT(peer, known))
        if (peer->connection.met && (peer->connection.socket < 0 || has_socket(endpoint, peer)))
            fi_tsend(endpoint->ep, plug, sizeof plug, NULL, peer->address, tag, NULL);

    /* Closing a socket with unread data in it resets it, and loses what is still on its way. */
    double deadline = seconds_now() + closing_patience;
    for (struct peer *peer = LIST_FIRST(&endpoint->known); peer; peer = LIST_NEXT(peer, known)) {
        while (undelivered(endpoint, peer) > PLUG_BYTES + PLUG_HEADER_BYTES &&
               seconds_now() < deadline)
            nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
        char unread[4096];
        while (peer->connection.socket >= 0 && seconds_now() < deadline &&
               recv(peer->connection.socket, unread, sizeof unread, MSG_DONTWAIT) > 0)
            continue;
    }
    turn_callers_away(endpoint);
}
