/* Assertions for MPI programs, which know nothing of Strata. A failure ends the job. */
#ifndef EMBED_EXPECT_H
#define EMBED_EXPECT_H

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define EXPECT(condition) ((condition) ? (void)0 : expect_failed(__FILE__, __LINE__, #condition))

static inline _Noreturn void expect_failed(const char *file, int line, const char *text)
{
    fprintf(stderr, "FAILED: %s:%d: %s\n", file, line, text);
    _Exit(1);
}

static inline void *zeroed(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    EXPECT(memory);
    return memory;
}

static inline int rank_in(MPI_Comm comm)
{
    int rank = 0;
    MPI_Comm_rank(comm, &rank);
    return rank;
}

static inline int size_of(MPI_Comm comm)
{
    int size = 0;
    MPI_Comm_size(comm, &size);
    return size;
}

#endif
