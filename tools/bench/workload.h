/* One collective of one size, on float32 buffers, ready to be called in any form. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include <strata.h>

/* The root rotates through this many ranks at most. */
enum { WORKLOAD_ROOTS = 16 };

/* For neighbourhood calls the ranks form a ring. */
enum { WORKLOAD_NEIGHBORS = 2 };

struct cell {
    strata_collective collective;
    size_t bytes; /* of the vector, or of one rank's block; a multiple of 4 */
    bool unknown_root;
};

struct workload {
    struct cell cell;
    int rank, ranks;
    int roots; /* 1 if the collective has none */
    size_t count, in_count, out_count;
    float *in, *out;
    size_t *counts, *offsets;    /* of the blocks; in bytes for a w-form */
    strata_datatype **datatypes; /* all NULL */
    int sources[WORKLOAD_NEIGHBORS], destinations[WORKLOAD_NEIGHBORS];
    strata_neighbors neighbors;
};

/* Says whether there was memory. workload_close is due either way, and until then the workload
 * must not move. */
bool workload_open(struct workload *workload, struct cell cell, const strata_team *team);
void workload_close(struct workload *workload);

/* The call of a round, which is also that of every round `roots` later. */
strata_call workload_call(const struct workload *workload, int round);

/* Rewrites the input, as quickly as possible. */
void workload_fill(const struct workload *workload, int round);

/* Rewrites the input so that elements differ, and spoils the output. */
void workload_fill_for_check(const struct workload *workload, int round);

/* After workload_fill_for_check and the call. Describes the first wrong element on `stderr`. */
bool workload_check(const struct workload *workload, int round);

#endif
