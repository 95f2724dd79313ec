/* The part of strata_init that needs the PMIx library. */
#ifndef BOOT_BOOT_H
#define BOOT_BOOT_H

#include <strata.h>

/* For an exchange that some rank has not joined. In seconds; 0 is never. */
struct boot_patience {
    double warn_after, timeout;
};

/* Connects to the launcher and fills in `host`. Its release callback must be called. */
strata_status boot_pmix_host(struct boot_patience wanted, strata_host *host);

#endif
