/* The part of strata_init that needs the PMIx library. */
#ifndef BOOT_BOOT_H
#define BOOT_BOOT_H

#include <strata.h>

/* Connects to the launcher and fills in `host`. Its release callback must be called. */
strata_status boot_pmix_host(strata_host *host);

#endif
