/* Tells live links from dead ones before any rank listens: a host that refuses a connection has
 * been reached. */
#include "ofi/select/interface.h"

#include "base/util.h"

#include <errno.h>
#include <unistd.h>

enum { DISCARD_PORT = 9 };

/* Long enough for one lost packet to be sent again. */
static const double probe_patience = 1.5;

int interface_probe(const union ip_address *targets, int count)
{
    int callers[OFI_LISTED_LINKS];
    for (int i = 0; i < count; i++) {
        union ip_address target = targets[i];
        target.port = htons(DISCARD_PORT);
        callers[i] = ip_dial(&target);
    }
    double deadline = seconds_now() + probe_patience;
    int first = -1;
    for (int i = 0; i < count; i++) {
        if (callers[i] < 0)
            continue;
        int error = first < 0 ? ip_await_answer(callers[i], deadline) : -1;
        if (error == 0 || error == ECONNREFUSED)
            first = i;
        close(callers[i]);
    }
    return max_int(first, 0);
}
