/* Two ranks on verbs start Strata, and then an MPI that installs memory hooks. Strata's broadcasts
 * must stay right however the pages of their buffer change. */
#include "../embed/expect.h"
#include "pages.h"

#include <strata.h>

int main(int argc, char **argv)
{
    strata_team *world;
    EXPECT(strata_init(NULL, &world) == STRATA_OK);
    MPI_Init(&argc, &argv);
    int *data = map_pages(NULL, 0);
    for (int round = 0; round <= WAYS; round++) {
        EXPECT(round == 0 || move_pages_by((enum way)(round - 1), data));
        fill_for(round, strata_team_rank(world) == 0, data);
        EXPECT(strata_broadcast(world, data, COUNT, STRATA_INT32, 0) == STRATA_OK);
        EXPECT(holds_round(round, data));
    }
    EXPECT(strata_finalize(world) == STRATA_OK);
    return MPI_Finalize();
}
