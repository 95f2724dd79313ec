/* What the parts of the differential test share. */
#ifndef EMBED_DIFFERENTIAL_H
#define EMBED_DIFFERENTIAL_H

#include "expect.h"
#include "trial.h"

/* Blocks are multiples of GRAIN elements, which every layout divides. */
enum { GRAIN = 6, MOST_GRAINS = 2000, WIDEST_STRIDE = 3 };

/* A choice below `bound` that all ranks make alike, and one that is this rank's. */
void seed_choices(long seed, long trial, int rank);
int common(int bound);
int own(int bound);

static inline int common_length(int most) { return common(6) ? common(9) : common(most); }

/* Both buffers of a call. Each has its base in the middle of its half, with room on either side. */
struct arena {
    unsigned char *bytes;
    size_t size;
};

struct arena make_arena(size_t reach);
static inline void *send_base(struct arena arena) { return arena.bytes + arena.size / 4; }
static inline void *recv_base(struct arena arena) { return arena.bytes + arena.size / 4 * 3; }

/* Returns a copy of the arena as Strata leaves it, and restores the arena for the reference. */
struct arena run_strata(const struct trial *trial, struct arena arena);

static inline MPI_Aint extent_of(MPI_Datatype type)
{
    MPI_Aint lower, extent;
    MPI_Type_get_extent(type, &lower, &extent);
    return extent;
}

/* Each completes a trial that has its collective and communicator, and compares the two calls. */
bool moves_alike(struct trial *trial);
bool reduces_alike(struct trial *trial);

/* The edges of the test's distributed graph, in which a rank may have few or none. */
static inline bool is_edge(int from, int to) { return (3 * from + to + from * to) % 4 != 1; }

static inline bool is_neighborhood(enum collective c)
{
    return c >= NEIGHBOR_ALLGATHER && c <= NEIGHBOR_ALLTOALLW;
}

#endif
