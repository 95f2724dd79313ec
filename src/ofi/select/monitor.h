/* Keeps libfabric from installing a memory monitor for our domains.
 *
 * A domain that caches registrations starts libfabric's monitor, whose hooks on munmap and the like
 * replace those of the host's UCX. The host then sends stale pages. Strata needs no cache, so while
 * its domains open it lends libfabric a monitor that watches nothing and lets nothing be cached.
 * libfabric refuses the loan if a monitor is at work already, which is then the host's. */
#ifndef OFI_SELECT_MONITOR_H
#define OFI_SELECT_MONITOR_H

#include "ofi/select/provider.h"

struct monitor {
    bool on_loan;
    unsigned char code[16]; /* how munmap began */
};

void monitor_before_domains(struct monitor *monitor, const struct provider_traits *traits);

/* Says whether hooks went in all the same. A provider in a library of its own has its own monitor,
 * which takes no loan. Closing the domains takes those hooks out again. */
bool monitor_after_domains(struct monitor *monitor, const struct provider_traits *traits);

/* After the domains have been closed. */
void monitor_close(struct monitor *monitor);

#endif
