/* A preload for Open MPI that counts and times the collectives a program makes, in any language:
 * it defines the PMPI_ names, which Fortran calls, as well as the MPI_ ones. One thread only.
 * In MPI_Finalize each rank prints
 *     census: rank R calls N alone K inside SECONDS of SECONDS NAME:CALLS ...
 * K of the N calls were on a communicator of one rank. The time inside includes waiting for late
 * ranks, and MPI_Wait for the latest nonblocking collective. The total starts at the first call
 * on several ranks. Persistent and neighbourhood calls are not seen.
 *
 * Every argument of these functions is an integer or a pointer, so one signature forwards them all
 * on 64-bit machines. That is why mpi.h is not included. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#define WORDS                                                                                      \
    void *a1, void *a2, void *a3, void *a4, void *a5, void *a6, void *a7, void *a8, void *a9,      \
        void *a10
#define ALL a1, a2, a3, a4, a5, a6, a7, a8, a9, a10
#define DEFINE(name)                                                                               \
    int MPI_##name(WORDS) __attribute__((alias("PMPI_" #name)));                                   \
    int PMPI_##name(WORDS);                                                                        \
    int PMPI_##name(WORDS)
#define FORWARD(name)                                                                              \
    static int (*next)(WORDS);                                                                     \
    if (!next)                                                                                     \
        *(void **)&next = dlsym(RTLD_NEXT, "PMPI_" #name);                                         \
    int status = next(ALL)

/* The two names, and the places of the communicator and the request among the arguments. */
/* clang-format off */
#define COLLECTIVES(X) \
    X(Barrier, Ibarrier, a1, a2) X(Bcast, Ibcast, a5, a6) \
    X(Reduce, Ireduce, a7, a8) X(Allreduce, Iallreduce, a6, a7) \
    X(Scan, Iscan, a6, a7) X(Exscan, Iexscan, a6, a7) \
    X(Gather, Igather, a8, a9) X(Gatherv, Igatherv, a9, a10) \
    X(Scatter, Iscatter, a8, a9) X(Scatterv, Iscatterv, a9, a10) \
    X(Allgather, Iallgather, a7, a8) X(Allgatherv, Iallgatherv, a8, a9) \
    X(Alltoall, Ialltoall, a7, a8) X(Alltoallv, Ialltoallv, a9, a10) \
    X(Alltoallw, Ialltoallw, a9, a10) X(Reduce_scatter, Ireduce_scatter, a6, a7) \
    X(Reduce_scatter_block, Ireduce_scatter_block, a6, a7)
/* clang-format on */

int PMPI_Comm_size(void *comm, int *size);
double PMPI_Wtime(void);

static long calls, alone;
static double began = -1, inside;
static void *pending;

static double enter(void *comm)
{
    int size;
    PMPI_Comm_size(comm, &size);
    calls++;
    alone += size == 1;
    double now = PMPI_Wtime();
    if (began < 0 && size > 1)
        began = now, inside = 0;
    return now;
}

#define COUNTED(name, comm, after)                                                                 \
    static long calls_##name;                                                                      \
    DEFINE(name)                                                                                   \
    {                                                                                              \
        double start = enter(comm);                                                                \
        FORWARD(name);                                                                             \
        inside += PMPI_Wtime() - start;                                                            \
        calls_##name++;                                                                            \
        after;                                                                                     \
        return status;                                                                             \
    }
#define BOTH(blocking, nonblocking, comm, request)                                                 \
    COUNTED(blocking, comm, ) COUNTED(nonblocking, comm, pending = *(void **)(request))
COLLECTIVES(BOTH)

DEFINE(Wait)
{
    double start = *(void **)a1 == pending ? PMPI_Wtime() : -1;
    FORWARD(Wait);
    if (start >= 0)
        inside += PMPI_Wtime() - start, pending = NULL;
    return status;
}

DEFINE(Finalize)
{
    char line[2048], *end = line;
    end += sprintf(end, "census: rank %s calls %ld alone %ld inside %f of %f",
                   getenv("OMPI_COMM_WORLD_RANK"), calls, alone, inside, PMPI_Wtime() - began);
#define SHOW(name)                                                                                 \
    if (calls_##name)                                                                              \
        end += sprintf(end, " " #name ":%ld", calls_##name);
#define SHOW_BOTH(blocking, nonblocking, comm, request) SHOW(blocking) SHOW(nonblocking)
    COLLECTIVES(SHOW_BOTH)
    fprintf(stderr, "%s\n", line);
    FORWARD(Finalize);
    return status;
}
