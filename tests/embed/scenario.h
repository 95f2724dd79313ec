/* Small MPI programs with known answers, run by name: scenarios NAME... */
#ifndef EMBED_SCENARIO_H
#define EMBED_SCENARIO_H

#include "expect.h"

#define WORLD MPI_COMM_WORLD

struct scenario {
    const char *name;
    void (*run)(void);
};

/* Each list ends with an empty entry. */
extern const struct scenario data_scenarios[], datatype_scenarios[], loose_scenarios[],
    communicator_scenarios[], error_scenarios[];

/* In MPI_COMM_WORLD. */
extern int rank, ranks;

/* Makes checked calls, of which the later ones take the straight path. */
void warm_up(MPI_Comm comm);

/* The call that the scenarios of errors make fail. A scenario may choose another calling form. */
extern int (*reduce_in_place)(double *data, int count, MPI_Op op, MPI_Comm comm);

/* Runs an allgather of two ints a rank that only rank 0 gets wrong, and checks what follows. */
void refused_alone(int (*first_call)(int *in, int *out, MPI_Comm comm));

#endif
