/* The sockets of libfabric's TCP providers, which it does not show: finding them among the
 * process's descriptors, tuning them, and ending them. */
#include "ofi/tcp/tcp.h"

#include <dirent.h>
#include <limits.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum { KEEPALIVE_SECONDS = 5, KEEPALIVE_PROBES = 127 };
enum { SMALL_SEND_BUFFER = 256 << 10, AMPLE_SEND_BUFFER = 1 << 20 };

static const double closing_patience = 1; /* in seconds */

/* ---- Finding ---- */

/* Returns -1 after the last. */
static int next_descriptor(DIR *descriptors)
{
    const struct dirent *entry;
    do
        entry = readdir(descriptors);
    while (entry && entry->d_name[0] == '.');
    return entry ? (int)strtol(entry->d_name, NULL, 10) : -1;
}

static union ip_address listener_of(const struct address *address)
{
    union ip_address ip;
    memcpy(&ip, address->names, sizeof ip);
    return ip;
}

union ip_address socket_near_end(int socket)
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
    if (getpeername(socket, &far.any, &bytes) != 0 || !ip_same(&far, wanted))
        return false;
    union ip_address theirs = listener_of(&peer->address);
    if (ip_same(wanted, &theirs))
        return true;
    union ip_address near = socket_near_end(socket);
    union ip_address ours = listener_of(&endpoint->own);
    return ip_same(&near, &ours);
}

/* A new connection's buffer would cut every large message into pieces. Setting a size stops Linux
 * from raising it further, so this is done only where that can be undone: from 5.14. */
static void enlarge_send_buffer(int socket)
{
#ifdef SO_BUF_LOCK
    int size = 0, locks = 0;
    if (getsockopt(socket, SOL_SOCKET, SO_SNDBUF, &size, &(socklen_t){sizeof size}) != 0 ||
        size >= SMALL_SEND_BUFFER ||
        getsockopt(socket, SOL_SOCKET, SO_BUF_LOCK, &locks, &(socklen_t){sizeof locks}) != 0)
        return;
    setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &(int){AMPLE_SEND_BUFFER}, sizeof(int));
    setsockopt(socket, SOL_SOCKET, SO_BUF_LOCK, &locks, sizeof locks);
#else
    (void)socket;
#endif
}

/* BBR paces by timer to spare distant routers. Within a subnet that only holds bursts back.
 *
 * A socket that has had BBR goes on pacing under Reno, and by its round-trip time, which delayed
 * acknowledgements raise to milliseconds while a program computes. Only a rate of 0 ends that. It
 * would shrink every burst before Linux 5.18, which brought the file below, so there BBR stays. */
static void replace_bbr(int socket)
{
    char control[16] = "";
    socklen_t bytes = sizeof control - 1;
    if (getsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, control, &bytes) == 0 &&
        strncmp(control, "bbr", strlen("bbr")) == 0 &&
        access("/proc/sys/net/ipv4/tcp_tso_rtt_log", F_OK) == 0 &&
        setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, "reno", strlen("reno")) == 0)
        setsockopt(socket, SOL_SOCKET, SO_MAX_PACING_RATE, &(int){0}, sizeof(int));
}

static void tune(struct ofi_endpoint *endpoint, int socket)
{
    enlarge_send_buffer(socket);

    /* A system-wide limit on unsent bytes would make a socket refuse data while it has room. */
    int unlimited = INT_MAX;
    setsockopt(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unlimited, sizeof unlimited);

    /* A rank that only receives has no other way to learn of a reset that the network lost. The
     * most probes allowed make a silent peer last ten minutes. */
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_SECONDS}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &(int){KEEPALIVE_SECONDS}, sizeof(int));
    setsockopt(socket, IPPROTO_TCP, TCP_KEEPCNT, &(int){KEEPALIVE_PROBES}, sizeof(int));
    setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));

    if (transport_of(endpoint)->one_subnet)
        replace_bbr(socket);
}

bool socket_find(struct ofi_endpoint *endpoint, struct peer *peer, in_port_t port)
{
    union ip_address far = listener_of(&peer->address);
    if (port)
        far.port = port;
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return false;
    int found = -1;
    int matches = 0;
    for (int socket; (socket = next_descriptor(descriptors)) >= 0;) {
        if (leads_to(endpoint, peer, socket, &far)) {
            found = socket;
            matches++;
        }
    }
    closedir(descriptors);
    if (matches != 1)
        return false;
    struct connection *connection = connection_of(peer);
    connection->found = true;
    connection->socket = found;
    connection->far = far;
    tune(endpoint, found);
    return true;
}

/* The provider closes sockets without telling us, and the number may be in other use by now. */
bool socket_is_known(const struct ofi_endpoint *endpoint, struct peer *peer)
{
    struct connection *connection = connection_of(peer);
    if (connection->found && !leads_to(endpoint, peer, connection->socket, &connection->far)) {
        connection->found = false;
        peer->broken |= connection->used;
    }
    return connection->found;
}

/* ---- A dead link ---- */

bool socket_any_hung_up(struct ofi_endpoint *endpoint)
{
    for (struct peer *peer = NULL; (peer = peer_after(endpoint, peer));) {
        struct pollfd hangup = {.fd = connection_of(peer)->socket, .events = POLLRDHUP};
        if (connection_of(peer)->found && poll(&hangup, 1, 0) > 0 &&
            socket_is_known(endpoint, peer))
            return true;
    }
    return false;
}

double socket_silence(struct ofi_endpoint *endpoint, struct peer *peer)
{
    struct tcp_info info = {0};
    if (socket_is_known(endpoint, peer))
        getsockopt(connection_of(peer)->socket, IPPROTO_TCP, TCP_INFO, &info,
                   &(socklen_t){sizeof info});
    return info.tcpi_last_data_recv * 1e-3;
}

/* Connecting to nowhere drops what is queued and tells the peer at once; the shutdown wakes our own
 * provider. */
bool socket_reset(struct ofi_endpoint *endpoint, struct peer *peer)
{
    struct connection *connection = connection_of(peer);
    struct sockaddr nowhere = {.sa_family = AF_UNSPEC};
    bool found = socket_is_known(endpoint, peer) || socket_find(endpoint, peer, 0) ||
                 socket_find(endpoint, peer, connection->dialled_from);
    if (!found || connect(connection->socket, &nowhere, sizeof nowhere) != 0)
        return false;
    shutdown(connection->socket, SHUT_RDWR);
    peer->broken = transport_of(endpoint)->hung_up = true;
    return true;
}

/* ---- Closing ---- */

/* The bytes that the peer's kernel has yet to confirm. */
static int undelivered(const struct ofi_endpoint *endpoint, struct peer *peer)
{
    int bytes = 0;
    if (socket_is_known(endpoint, peer))
        ioctl(connection_of(peer)->socket, SIOCOUTQ, &bytes);
    return bytes;
}

static bool is_a_peers(const struct ofi_endpoint *endpoint, int socket)
{
    struct peer *peer = peer_after(endpoint, NULL);
    while (peer && !(connection_of(peer)->found && connection_of(peer)->socket == socket))
        peer = peer_after(endpoint, peer);
    return peer != NULL;
}

/* `net` leaks a socket that it has accepted if nothing has come on it yet, but closes one that it
 * finds at its end. The listener goes too, so that there are no more. */
static void turn_callers_away(struct ofi_endpoint *endpoint)
{
    union ip_address ours = listener_of(&endpoint->own);
    DIR *descriptors = opendir("/proc/self/fd");
    if (!descriptors)
        return;
    for (int socket; (socket = next_descriptor(descriptors)) >= 0;) {
        int type = 0;
        union ip_address near = socket_near_end(socket);
        if (near.family != AF_UNSPEC && ip_same(&near, &ours) &&
            getsockopt(socket, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type}) == 0 &&
            type == SOCK_STREAM && !is_a_peers(endpoint, socket))
            shutdown(socket, SHUT_RD);
    }
    closedir(descriptors);
    fi_cq_read(endpoint->rails[0].cq, NULL, 0);
}

/* Closing a socket with unread data in it resets it, and loses what is still on its way. */
void socket_leave_all(struct ofi_endpoint *endpoint)
{
    double deadline = seconds_now() + closing_patience;
    for (struct peer *peer = NULL; (peer = peer_after(endpoint, peer));) {
        const struct connection *connection = connection_of(peer);
        while (undelivered(endpoint, peer) > 0 && seconds_now() < deadline)
            nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
        char unread[4096];
        while (connection->found && seconds_now() < deadline &&
               recv(connection->socket, unread, sizeof unread, MSG_DONTWAIT) > 0)
            continue;
    }
    turn_callers_away(endpoint);
}
