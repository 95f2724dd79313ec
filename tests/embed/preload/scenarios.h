/* Scenarios for the preload library alone. Each file's list is run by the start of its names. */
#ifndef PRELOAD_SCENARIOS_H
#define PRELOAD_SCENARIOS_H

#include "host.h"
#include "scenario.h"

extern const struct scenario preload_scenarios[], request_scenarios[], guest_scenarios[];
#define MORE_SCENARIOS preload_scenarios, request_scenarios, guest_scenarios

static inline int triangle(int n) { return n * (n + 1) / 2; }

static inline MPI_Comm copy_of_world(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    return comm;
}

static inline void wait_for(MPI_Request *request)
{
    EXPECT(MPI_Wait(request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
}

static inline int sum_over(MPI_Comm comm, int mine)
{
    MPI_Allreduce(MPI_IN_PLACE, &mine, 1, MPI_INT, MPI_SUM, comm);
    return mine;
}

#endif
