/* Whether every rank of the job has Strata. */
#ifndef PRELOAD_PRESENCE_H
#define PRELOAD_PRESENCE_H

#include <mpi.h>
#include <stdbool.h>

/* Follows the host's MPI_Init. If all ranks have it, makes a copy of the world. Otherwise every
 * rank that has it gets false, and one says which rank has not. Where only waiting can tell, a long
 * wait ends the job. */
bool presence_of_all(int rank, int ranks, MPI_Comm *copy);

#endif
