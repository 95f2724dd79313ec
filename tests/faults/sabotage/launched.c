/* Fails one call to the launcher on rank 1 of a launched job. Each rank prints how its start-up
 * ended.
 *
 *   launched FUNCTION NTH */
#include "faults/fault.h"
#include "sabotage.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    const char *rank = getenv(getenv("PMI_FD") ? "PMI_RANK" : "PMIX_RANK");
    CHECK(argc == 3 && rank);
    if (strcmp(rank, "1") == 0)
        sabotage_aim((struct site){.function = argv[1]}, (int)strtol(argv[2], NULL, 10));
    strata_team *world;
    strata_status status = strata_init(NULL, &world);
    if (sabotage_end())
        printf("failed %s\n", argv[1]);
    printf("rank %s: %s: %s\n", rank, strata_status_name(status),
           status == STRATA_OK ? "started" : strata_last_error());
    fflush(stdout);
    /* Only its exit status can tell a launcher of a rank that never reached it. */
    if (status != STRATA_OK)
        return strcmp(argv[1], "PMIx_Init") == 0 || getenv("PMI_FD");
    return sum_ranks(world, 1) != STRATA_OK || strata_finalize(world) != STRATA_OK;
}
