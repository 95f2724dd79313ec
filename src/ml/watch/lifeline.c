#include "ml/watch/lifeline.h"

#include "base/random.h"

#include <errno.h>
#include <linux/errqueue.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Bounds the time that a flood of stray datagrams can take from a rank. */
enum { MOST_STRAYS = 256 };

/* ---- A forked child must not keep a dead rank's ports open ---- */

static LIST_HEAD(, lifeline) lifelines;
static pthread_mutex_t lifelines_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_lifelines(void) { pthread_mutex_lock(&lifelines_lock); }
static void unlock_lifelines(void) { pthread_mutex_unlock(&lifelines_lock); }

static void close_sockets(struct lifeline *line)
{
    for (int port = 0; port < PORTS; port++) {
        if (line->sockets[port] >= 0)
            close(line->sockets[port]);
        line->sockets[port] = -1;
    }
}

static void close_in_child(void)
{
    for (struct lifeline *line = LIST_FIRST(&lifelines); line; line = LIST_NEXT(line, in_process))
        close_sockets(line);
    unlock_lifelines();
}

static void watch_forks(void) { pthread_atfork(lock_lifelines, unlock_lifelines, close_in_child); }

/* ---- Opening ---- */

static bool bind_socket(int *descriptor, union ip_address ip, uint16_t *port)
{
    bool v4 = ip.family == AF_INET;
    socklen_t length = sizeof ip;
    int on = 1;
    ip.port = 0;
    *descriptor = socket(ip.family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (*descriptor < 0 ||
        setsockopt(*descriptor, v4 ? IPPROTO_IP : IPPROTO_IPV6, v4 ? IP_RECVERR : IPV6_RECVERR, &on,
                   sizeof on) != 0 ||
        bind(*descriptor, &ip.any, length) != 0 || getsockname(*descriptor, &ip.any, &length) != 0)
        return false;
    *port = ip.port;
    return true;
}

strata_status lifeline_open(struct lifeline *line, int rank, int ranks, const union ip_address *ip,
                            struct watch_address *mine)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    *line = (struct lifeline){.sockets = {-1, -1}, .rank = rank, .ranks = ranks};
    line->addresses = calloc((size_t)ranks, sizeof *line->addresses);
    line->gone_since = calloc((size_t)ranks, sizeof *line->gone_since);
    if (!line->addresses || !line->gone_since)
        return FAIL_NO_MEMORY("start-up");
    if (!ip || ip->family == AF_UNSPEC)
        return STRATA_OK;
    mine->secret = random_word();
    mine->ip = *ip;
    for (int port = 0; port < PORTS; port++)
        if (!bind_socket(&line->sockets[port], mine->ip, &mine->ports[port]))
            return FAIL(STRATA_ERR_RESOURCE, "cannot open a UDP socket to watch other nodes: %s",
                        strerror(errno));
    pthread_once(&once, watch_forks);
    lock_lifelines();
    LIST_INSERT_HEAD(&lifelines, line, in_process);
    unlock_lifelines();
    return STRATA_OK;
}

void lifeline_close(struct lifeline *line)
{
    lock_lifelines();
    if (line->in_process.le_prev)
        LIST_REMOVE(line, in_process);
    close_sockets(line);
    unlock_lifelines();
    free(line->addresses);
    free(line->gone_since);
}

/* ---- Datagrams ---- */

static union ip_address door_of(const struct lifeline *line, int rank, enum port port)
{
    union ip_address ip = line->addresses[rank].ip;
    ip.port = line->addresses[rank].ports[port];
    return ip;
}

void lifeline_send(const struct lifeline *line, int peer, enum port port,
                   struct lifeline_header *datagram, size_t bytes, double deadline)
{
    struct pollfd out = {.fd = line->sockets[PORT_NEWS], .events = POLLOUT};
    union ip_address to = door_of(line, peer, port);
    if (out.fd < 0 || to.family == AF_UNSPEC)
        return;
    if (to.family == AF_INET6)
        to.v6.sin6_scope_id = line->addresses[line->rank].ip.v6.sin6_scope_id;
    *datagram = (struct lifeline_header){line->addresses[peer].secret, line->rank};
    /* An error may be one that an earlier datagram met. */
    for (int errors = 0; errors < 3 && sendto(out.fd, datagram, bytes, 0, &to.any, sizeof to) < 0;)
        if (errno == EAGAIN && seconds_now() < deadline)
            poll(&out, 1, 10);
        else
            errors++;
}

void lifeline_note_gone(struct lifeline *line, int peer)
{
    if (line->gone_since[peer] == 0)
        line->gone_since[peer] = seconds_now();
}

/* Returns whether there was an error to read. A refusal quotes our datagram, secret included. */
static bool read_error(struct lifeline *line, int descriptor)
{
    union ip_address to = {0};
    uint64_t secret = 0;
    _Alignas(struct cmsghdr) char control[256];
    struct iovec quoted = {&secret, sizeof secret};
    struct msghdr report = {.msg_name = &to,
                            .msg_namelen = sizeof to,
                            .msg_iov = &quoted,
                            .msg_iovlen = 1,
                            .msg_control = control,
                            .msg_controllen = sizeof control};
    if (recvmsg(descriptor, &report, MSG_ERRQUEUE) < 0)
        return false;
    struct cmsghdr *item = CMSG_FIRSTHDR(&report);
    if (!item || ((struct sock_extended_err *)CMSG_DATA(item))->ee_errno != ECONNREFUSED ||
        line->ignores_refusals)
        return true;
    for (int peer = 0; peer < line->ranks; peer++)
        for (enum port port = 0; port < PORTS && line->addresses[peer].secret == secret; port++) {
            union ip_address door = door_of(line, peer, port);
            if (ip_same(&door, &to))
                lifeline_note_gone(line, peer);
        }
    return true;
}

size_t lifeline_receive(struct lifeline *line, enum port port, struct lifeline_header *datagram,
                        size_t capacity)
{
    int descriptor = line->sockets[port];
    for (int tries = 0; tries < MOST_STRAYS && descriptor >= 0; tries++) {
        ssize_t bytes = recv(descriptor, datagram, capacity, MSG_TRUNC);
        if (bytes < 0 && errno == EAGAIN && (port != PORT_NEWS || !read_error(line, descriptor)))
            break;
        if (bytes >= (ssize_t)sizeof *datagram && (size_t)bytes <= capacity &&
            datagram->secret == line->addresses[line->rank].secret && datagram->from >= 0 &&
            datagram->from < line->ranks) {
            line->reached = true;
            return (size_t)bytes;
        }
    }
    return 0;
}
