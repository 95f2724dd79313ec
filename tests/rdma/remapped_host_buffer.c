/* Two ranks of an MPI that caches its registrations, with Strata preloaded on verbs. The MPI's own
 * messages must stay right when their buffer is unmapped and mapped again. They do not if
 * libfabric's memory hooks replace the MPI's. */
#include "../embed/expect.h"
#include "pages.h"

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int rank = rank_in(MPI_COMM_WORLD);
    int *data = map_pages(NULL, 0);
    for (int round = 0; round < 6; round++) {
        int ranks = 0;
        MPI_Allreduce(&(int){1}, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
        EXPECT(ranks == 2 && move_pages_by(UNMAP, data));
        fill_for(round, rank == 0, data);
        if (rank == 0)
            MPI_Send(data, COUNT, MPI_INT, 1, 0, MPI_COMM_WORLD);
        else
            MPI_Recv(data, COUNT, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        EXPECT(holds_round(round, data));
    }
    return MPI_Finalize();
}
