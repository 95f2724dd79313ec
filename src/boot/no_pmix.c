/* Stands in for pmix.c in a build without PMIx. */
#include "base/status.h"
#include "boot/launcher.h"

static strata_status refuse(int *rank, int *ranks)
{
    *rank = *ranks = 0;
    return FAIL(STRATA_ERR_HOST, "a PMIx launcher started this job, but Strata was built without "
                                 "PMIx: rebuild with -Dpmix=enabled, or use strata_init_hosted");
}

const struct launcher pmix_launcher = {.name = "PMIx", .join = refuse};
