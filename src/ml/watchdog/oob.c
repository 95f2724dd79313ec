#include "ml/watchdog/oob.h"

#include "base/descriptor.h"
#include "base/random.h"
#include "base/status.h"
#include "base/util.h"

#include <linux/errqueue.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

/* Bounds the time that a flood of stray packets can take from a rank. */
enum { MOST_STRAYS = 256 };

static const double longest_check = 2; /* in seconds */

static void close_sockets(struct oob *oob)
{
    for (int port = 0; port < OOB_PORTS; port++)
        descriptor_close(&oob->sockets[port]);
    for (int i = 0; i < OOB_CHECKS; i++)
        descriptor_close(&oob->checks[i].socket);
}

/* ---- A forked child must not keep a dead rank's ports open ---- */

static LIST_HEAD(, oob) channels;
static pthread_mutex_t channels_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_channels(void) { pthread_mutex_lock(&channels_lock); }
static void unlock_channels(void) { pthread_mutex_unlock(&channels_lock); }

static void close_in_child(void)
{
    for (struct oob *oob = LIST_FIRST(&channels); oob; oob = LIST_NEXT(oob, in_process))
        close_sockets(oob);
    unlock_channels();
}

static void watch_forks(void) { pthread_atfork(lock_channels, unlock_channels, close_in_child); }

/* ---- Opening ---- */

/* It keeps the ICMP errors that it meets, and its connections leave no port in TIME_WAIT. */
static bool set_options(int descriptor, int family)
{
    static const struct linger reset = {.l_onoff = 1};
    bool v4 = family == AF_INET;
    int on = 1;
    return descriptor >= 0 &&
           setsockopt(descriptor, v4 ? IPPROTO_IP : IPPROTO_IPV6, v4 ? IP_RECVERR : IPV6_RECVERR,
                      &on, sizeof on) == 0 &&
           setsockopt(descriptor, SOL_SOCKET, SO_LINGER, &reset, sizeof reset) == 0;
}

static strata_status open_port(struct oob *oob, enum oob_port port, struct port_range range,
                               struct oob_address *mine)
{
    bool tcp = port == OOB_LISTENER;
    union ip_address ip = mine->ip;
    oob->sockets[port] =
        ip_open_port(&ip, tcp ? SOCK_STREAM : SOCK_DGRAM, range, tcp ? MOST_STRAYS : 0);
    mine->ports[port] = ip.port;
    return set_options(oob->sockets[port], ip.family)
               ? STRATA_OK
               : ip_explain_port(tcp ? "TCP" : "UDP", range, "to watch other nodes");
}

strata_status oob_open(struct oob *oob, int rank, int ranks, const union ip_address *ip,
                       struct port_range ports, struct oob_address *mine)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    *oob = (struct oob){.sockets = {-1, -1, -1}, .rank = rank, .ranks = ranks};
    for (int i = 0; i < OOB_CHECKS; i++)
        oob->checks[i].socket = -1;
    oob->gone = calloc(divide_up((size_t)ranks, 8), 1);
    if (!oob->gone)
        return FAIL_NO_MEMORY("start-up");
    if (!ip || ip->family == AF_UNSPEC)
        return STRATA_OK;
    mine->secret = random_word();
    mine->ip = *ip;
    for (enum oob_port port = 0; port < OOB_PORTS; port++)
        TRY(open_port(oob, port, ports, mine));
    pthread_once(&once, watch_forks);
    lock_channels();
    LIST_INSERT_HEAD(&channels, oob, in_process);
    unlock_channels();
    return STRATA_OK;
}

void oob_close(struct oob *oob)
{
    lock_channels();
    if (oob->in_process.le_prev)
        LIST_REMOVE(oob, in_process);
    close_sockets(oob);
    unlock_channels();
    free(oob->gone);
}

/* ---- Datagrams ---- */

static union ip_address address_of(const struct oob *oob, int rank, enum oob_port port)
{
    union ip_address ip = oob->addresses[rank].ip;
    ip.port = oob->addresses[rank].ports[port];
    if (ip.family == AF_INET6)
        ip.v6.sin6_scope_id = oob->addresses[oob->rank].ip.v6.sin6_scope_id;
    return ip;
}

void oob_send(const struct oob *oob, int peer, enum oob_port port, struct oob_header *datagram,
              size_t bytes, double deadline)
{
    struct pollfd out = {.fd = oob->sockets[OOB_ANSWERS], .events = POLLOUT};
    union ip_address to = address_of(oob, peer, port);
    if (out.fd < 0 || to.family == AF_UNSPEC)
        return;
    *datagram = (struct oob_header){oob->addresses[peer].secret, oob->rank};
    /* An error may be one that an earlier datagram met. */
    for (int errors = 0; errors < 3 && sendto(out.fd, datagram, bytes, 0, &to.any, sizeof to) < 0;)
        if (errno == EAGAIN && seconds_now() < deadline)
            poll(&out, 1, 10);
        else
            errors++;
}

size_t oob_receive(const struct oob *oob, enum oob_port port, struct oob_header *datagram,
                   size_t capacity)
{
    for (int tries = 0; tries < MOST_STRAYS && oob->sockets[port] >= 0; tries++) {
        ssize_t bytes = recv(oob->sockets[port], datagram, capacity, MSG_TRUNC);
        if (bytes < 0 && errno == EAGAIN)
            break;
        if (bytes >= (ssize_t)sizeof *datagram && (size_t)bytes <= capacity &&
            datagram->secret == oob->addresses[oob->rank].secret && datagram->from >= 0 &&
            datagram->from < oob->ranks)
            return (size_t)bytes;
    }
    return 0;
}

/* ---- Refusals ---- */

struct icmp_error {
    bool refused;
    union ip_address to;
    uint64_t quoted; /* the start of what was sent */
};

static bool read_icmp_error(int descriptor, struct icmp_error *error)
{
    _Alignas(struct cmsghdr) char control[256];
    struct iovec quoted = {&error->quoted, sizeof error->quoted};
    struct msghdr report = {.msg_name = &error->to,
                            .msg_namelen = sizeof error->to,
                            .msg_iov = &quoted,
                            .msg_iovlen = 1,
                            .msg_control = control,
                            .msg_controllen = sizeof control};
    *error = (struct icmp_error){0};
    if (recvmsg(descriptor, &report, MSG_ERRQUEUE) < 0)
        return false;
    struct cmsghdr *item = CMSG_FIRSTHDR(&report);
    error->refused =
        item && ((struct sock_extended_err *)CMSG_DATA(item))->ee_errno == ECONNREFUSED;
    return true;
}

/* A refusal counts only if it quotes the rank's secret. */
static int refusing_rank(const struct oob *oob, const struct icmp_error *error)
{
    for (int peer = 0; error->refused && peer < oob->ranks; peer++)
        for (enum oob_port port = 0;
             port < OOB_LISTENER && oob->addresses[peer].secret == error->quoted; port++) {
            union ip_address address = address_of(oob, peer, port);
            if (ip_same(&address, &error->to))
                return peer;
        }
    return -1;
}

static void end_check(struct oob *oob, struct oob_check *check, int error)
{
    /* A firewall's refusal is an ICMP error, where a host's own is a reset. */
    if (error == ECONNREFUSED && !read_icmp_error(check->socket, &(struct icmp_error){0}))
        oob_note_gone(oob, check->peer);
    descriptor_close(&check->socket);
}

static void begin_check(struct oob *oob, int peer)
{
    struct oob_check *check = NULL;
    for (struct oob_check *each = oob->checks; each < oob->checks + OOB_CHECKS; each++) {
        if (each->socket >= 0 && each->peer == peer)
            return;
        check = each->socket < 0 ? each : check;
    }
    if (!check)
        return;
    union ip_address to = address_of(oob, peer, OOB_LISTENER);
    int caller = socket(to.family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    *check = (struct oob_check){caller, peer, seconds_now()};
    if (!set_options(caller, to.family))
        descriptor_close(&check->socket);
    else if (connect(check->socket, &to.any, sizeof to) != 0 && errno != EINPROGRESS)
        end_check(oob, check, errno);
}

static void advance_check(struct oob *oob, struct oob_check *check)
{
    int error = 0;
    if (poll(&(struct pollfd){.fd = check->socket, .events = POLLOUT}, 1, 0) > 0)
        getsockopt(check->socket, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    else if (seconds_now() < check->since + longest_check)
        return;
    end_check(oob, check, error);
}

void oob_check_refusals(struct oob *oob)
{
    if (oob->sockets[OOB_ANSWERS] < 0)
        return;
    struct icmp_error error;
    for (int i = 0; i < MOST_STRAYS && read_icmp_error(oob->sockets[OOB_ANSWERS], &error); i++) {
        int peer = oob->ignores_refusals ? -1 : refusing_rank(oob, &error);
        if (peer >= 0 && !oob_is_gone(oob, peer))
            begin_check(oob, peer);
    }
    for (struct oob_check *check = oob->checks; check < oob->checks + OOB_CHECKS; check++)
        if (check->socket >= 0)
            advance_check(oob, check);
    /* Other ranks' checks of this one. */
    for (int i = 0, caller = 0; i < MOST_STRAYS && caller >= 0; i++)
        if ((caller = accept4(oob->sockets[OOB_LISTENER], NULL, NULL, SOCK_CLOEXEC)) >= 0)
            close(caller);
}
