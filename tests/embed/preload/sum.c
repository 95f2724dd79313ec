/* The least MPI program, in the forms that tests build it in:
 *
 *     (nothing)   a program, which traps floating-point exceptions as gfortran -ffpe-trap does
 *     -DPLUG_IN   the same as a library, for -DLOADER to load privately, as interpreters do
 *     -DTOOL      a profiling library that counts its calls
 */
#include "expect.h"

#include <dlfcn.h>
#include <fenv.h>
#include <string.h>

#if defined(TOOL)
static int inits, sums, waits;

int MPI_Init(int *argc, char ***argv) { return inits++, PMPI_Init(argc, argv); }
int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    return waits++, PMPI_Wait(request, status);
}

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    return sums++, PMPI_Allreduce(in, out, count, type, op, comm);
}

int MPI_Finalize(void)
{
    if (rank_in(MPI_COMM_WORLD) == 0)
        fprintf(stderr, "the tool saw %d init, %d sum and %d wait\n", inits, sums, waits);
    return PMPI_Finalize();
}

#elif defined(LOADER)
int main(int argc, char **argv)
{
    int (*run)(void);
    void *library = dlopen(argv[argc - 1], RTLD_NOW | RTLD_LOCAL);
    void *address = library ? dlsym(library, "run") : NULL;
    EXPECT(address);
    memcpy(&run, &address, sizeof run);
    return run();
}

#else
int run(void);

/* Fortran's ranks of a mixed job make the same calls. */
int run(void)
{
    int traps = FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW;
    MPI_Request request;
    MPI_Comm copy;
    traps = getenv("TRAPS") && feenableexcept(traps) == 0 ? traps : 0;
    MPI_Init(NULL, NULL);
    MPI_Comm_dup(MPI_COMM_WORLD, &copy);
    int ranks = size_of(copy);
    double mine = rank_in(copy) + 1, sums[2];
    MPI_Allreduce(&mine, &sums[0], 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    MPI_Iallreduce(&mine, &sums[1], 1, MPI_DOUBLE, MPI_SUM, copy, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    EXPECT(2 * sums[0] == ranks * (ranks + 1) && sums[1] == sums[0] && fegetexcept() == traps);
    MPI_Comm_free(&copy);
    return MPI_Finalize();
}

#ifndef PLUG_IN
int main(void) { return run(); }
#endif

#ifdef OWN_ASAN_OPTIONS
const char *__asan_default_options(void) { return "detect_leaks=0"; }
#endif
#endif
