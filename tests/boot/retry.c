/* For a process whose launcher does not answer: trying again must not make it a job of one. */
#include "support/check.h"

int main(void)
{
    strata_team *world;
    CHECK_STATUS(strata_init(NULL, &world), STRATA_ERR_HOST);
    CHECK_ERROR_SAYS("does not answer");
    CHECK_STATUS(strata_init(NULL, &world), STRATA_ERR_HOST);
    CHECK_ERROR_SAYS("has lost its PMIx job");
    return 0;
}
