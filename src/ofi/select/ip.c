#include "ofi/select/ip.h"

#include "base/random.h"
#include "base/status.h"
#include "base/util.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

static int discard(int descriptor)
{
    int error = errno;
    if (descriptor >= 0)
        close(descriptor);
    errno = error;
    return -1;
}

/* A TCP port may be taken although connections still use it, as those in TIME_WAIT do. */
static int open_at(union ip_address *ip, int type, int backlog)
{
    int reuse = type == SOCK_STREAM && ip->port;
    int opened = socket(ip->family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool good =
        opened >= 0 && setsockopt(opened, SOL_SOCKET, SO_REUSEADDR, &reuse, sizeof reuse) == 0 &&
        bind(opened, &ip->any, sizeof *ip) == 0 && (!backlog || listen(opened, backlog) == 0) &&
        getsockname(opened, &ip->any, &(socklen_t){sizeof *ip}) == 0;
    return good ? opened : discard(opened);
}

/* Ranks start at different places in the range, so that they seldom try each other's ports. */
int ip_open_port(union ip_address *ip, int type, struct port_range range, int backlog)
{
    int count = range.last - range.first + 1, start = (int)(random_word() % (uint64_t)count);
    for (int i = 0; i < count; i++) {
        ip->port = htons((uint16_t)(range.first + (start + i) % count));
        int opened = open_at(ip, type, backlog);
        if (opened >= 0 || (errno != EADDRINUSE && errno != EACCES))
            return opened;
    }
    return -1;
}

strata_status ip_explain_port(const char *protocol, struct port_range range, const char *purpose)
{
    if (range.first && (errno == EADDRINUSE || errno == EACCES))
        return FAIL(STRATA_ERR_RESOURCE, "STRATA_PORTS=%d-%d has no %s port left: %s", range.first,
                    range.last, protocol, strerror(errno));
    return FAIL(STRATA_ERR_RESOURCE, "cannot open a %s socket %s: %s", protocol, purpose,
                strerror(errno));
}

int ip_dial(const union ip_address *target)
{
    int caller = socket(target->family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (caller < 0 || connect(caller, &target->any, sizeof *target) == 0 || errno == EINPROGRESS)
        return caller;
    return discard(caller);
}

bool ip_await(int descriptor, short events, double deadline)
{
    struct pollfd wanted = {.fd = descriptor, .events = events};
    int ready;
    do
        ready = poll(&wanted, 1, max_int(0, (int)((deadline - seconds_now()) * 1000)));
    while (ready < 0 && errno == EINTR);
    return ready > 0;
}

int ip_await_answer(int caller, double deadline)
{
    int error = ETIMEDOUT;
    if (ip_await(caller, POLLOUT, deadline))
        getsockopt(caller, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    return error;
}
