/* Tells live links from dead ones before any rank listens: a host that refuses a connection has
 * been reached. */
#include "ofi/select/interface.h"

#include "base/util.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

enum { DISCARD_PORT = 9 };

/* Long enough for one lost packet to be sent again. */
static const double probe_patience = 1.5;

static int dial(union ip_address target)
{
    target.port = htons(DISCARD_PORT);
    int caller = socket(target.family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (caller < 0 || connect(caller, &target.any, sizeof target) == 0 || errno == EINPROGRESS)
        return caller;
    close(caller);
    return -1;
}

static bool was_answered(int caller)
{
    int error = 0;
    return getsockopt(caller, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) == 0 &&
           (error == 0 || error == ECONNREFUSED);
}

static bool ends_by(int caller, double deadline)
{
    struct pollfd wanted = {.fd = caller, .events = POLLOUT};
    int ready;
    do
        ready = poll(&wanted, 1, max_int(0, (int)((deadline - seconds_now()) * 1000)));
    while (ready < 0 && errno == EINTR);
    return ready > 0;
}

int interface_probe(const union ip_address *targets, int count)
{
    int callers[LISTED_LINKS];
    for (int i = 0; i < count; i++)
        callers[i] = dial(targets[i]);
    double deadline = seconds_now() + probe_patience;
    int first = -1;
    for (int i = 0; i < count; i++) {
        if (callers[i] < 0)
            continue;
        if (first < 0 && ends_by(callers[i], deadline) && was_answered(callers[i]))
            first = i;
        close(callers[i]);
    }
    return max_int(first, 0);
}
