/* Stands in for pmix.c in a build without PMIx. */
#include "base/status.h"
#include "boot/boot.h"

strata_status boot_pmix_host(struct boot_patience wanted, strata_host *host)
{
    (void)wanted;
    (void)host;
    return FAIL(STRATA_ERR_HOST, "a PMIx launcher started this job, but Strata was built without "
                                 "PMIx: rebuild with -Dpmix=enabled, or use strata_init_hosted");
}
