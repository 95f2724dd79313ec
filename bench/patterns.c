/* Times a preloaded collective layer against its host MPI on the calls that yardstick.c leaves out:
 * uneven and sparse blocks, derived types, user ops, requests, short-lived communicators, and sizes
 * that are not powers of two.
 *
 *   patterns [SECONDS_PER_CELL [MAX_BYTES [SEED]]]
 *   prints: pattern,bytes,layer_us,host_us,speedup,0
 *
 * The method is yardstick.c's. SEED draws the sizes, one from each range of `ranges`; `bytes` is
 * the mean block. The layer's output must equal the host's, byte for byte.
 */
#include "host.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum side { LAYER, HOST };
enum { BATCHES = 7, LARGE_BYTES = 16384, MAX_RANKS = 256 };
#define ON(name) (side == LAYER ? MPI_##name : HOST(name))
#define ALL MPI_COMM_WORLD
#define ROOT (round % ranks)

static const int ranges[][2] = {
    {8, 128}, {1 << 10, 8 << 10}, {32 << 10, 160 << 10}, {512 << 10, 3 << 20}};
static int rank, ranks, n; /* n: floats in the mean block */
static float *in, *out;
static MPI_Comm ring;
static MPI_Op user_sum;
static MPI_Datatype columns, types[MAX_RANKS];
static struct blocks {
    int counts[MAX_RANKS], offsets[MAX_RANKS];
} uneven, pairs, neighbours, ones;

/* ---- The patterns ---- */

#define PATTERN(name, ...)                                                                         \
    static void name(enum side side, int round)                                                    \
    {                                                                                              \
        MPI_Request request;                                                                       \
        (void)request, (void)round;                                                                \
        __VA_ARGS__;                                                                               \
    }
#define WAIT ON(Wait)(&request, MPI_STATUS_IGNORE)
#define V(blocks) (blocks).counts, (blocks).offsets

/* clang-format off */
PATTERN(bcast, ON(Bcast)(rank == ROOT ? in : out, n, MPI_FLOAT, ROOT, ALL))
PATTERN(allreduce, ON(Allreduce)(in, out, n, MPI_FLOAT, MPI_SUM, ALL))
PATTERN(allgather, ON(Allgather)(in, n, MPI_FLOAT, out, n, MPI_FLOAT, ALL))
PATTERN(alltoall, ON(Alltoall)(in, n, MPI_FLOAT, out, n, MPI_FLOAT, ALL))
PATTERN(gather, ON(Gather)(in, n, MPI_FLOAT, out, n, MPI_FLOAT, ROOT, ALL))
PATTERN(scatter, ON(Scatter)(in, n, MPI_FLOAT, out, n, MPI_FLOAT, ROOT, ALL))
PATTERN(scan, ON(Scan)(in, out, n, MPI_FLOAT, MPI_SUM, ALL))
PATTERN(allreduce_in_place, ON(Allreduce)(MPI_IN_PLACE, in, n, MPI_FLOAT, MPI_MAX, ALL); *out = in[n - 1])
PATTERN(allreduce_changing_count, ON(Allreduce)(in, out, n - round % 97 * n / 194, MPI_FLOAT, MPI_SUM, ALL))
PATTERN(allreduce_user_op, ON(Allreduce)(in, out, n, MPI_FLOAT, user_sum, ALL))
PATTERN(gatherv, ON(Gatherv)(in, uneven.counts[rank], MPI_FLOAT, out, V(uneven), MPI_FLOAT, ROOT, ALL))
PATTERN(gatherv_fixed_root, ON(Gatherv)(in, uneven.counts[rank], MPI_FLOAT, out, V(uneven), MPI_FLOAT, 0, ALL))
PATTERN(scatterv, ON(Scatterv)(in, V(uneven), MPI_FLOAT, out, uneven.counts[rank], MPI_FLOAT, ROOT, ALL))
PATTERN(allgatherv, ON(Allgatherv)(in, uneven.counts[rank], MPI_FLOAT, out, V(uneven), MPI_FLOAT, ALL))
PATTERN(alltoallv, ON(Alltoallv)(in, V(pairs), MPI_FLOAT, out, V(pairs), MPI_FLOAT, ALL))
PATTERN(alltoallv_sparse, ON(Alltoallv)(in, V(neighbours), MPI_FLOAT, out, V(neighbours), MPI_FLOAT, ALL))
PATTERN(bcast_columns, ON(Bcast)(rank == ROOT ? in : out, 1, columns, ROOT, ALL))
PATTERN(alltoall_columns, ON(Alltoall)(in, 1, columns, out, n, MPI_FLOAT, ALL))
PATTERN(alltoallw_columns, ON(Alltoallw)(in, V(ones), types, out, V(ones), types, ALL))
PATTERN(neighbor_alltoall, ON(Neighbor_alltoall)(in, n, MPI_FLOAT, out, n, MPI_FLOAT, ring))
PATTERN(ibcast, ON(Ibcast)(rank == ROOT ? in : out, n, MPI_FLOAT, ROOT, ALL, &request); WAIT)
PATTERN(iallreduce, ON(Iallreduce)(in, out, n, MPI_FLOAT, MPI_SUM, ALL, &request); WAIT)
PATTERN(ialltoallv, ON(Ialltoallv)(in, V(pairs), MPI_FLOAT, out, V(pairs), MPI_FLOAT, ALL, &request); WAIT)
/* clang-format on */

/* A library that duplicates its caller's communicator, uses it a little, and frees it. */
static void brief_communicator(enum side side, int round)
{
    MPI_Comm comm;
    ON(Comm_dup)(ALL, &comm);
    for (int i = 0; i < 6; i++)
        ON(Allreduce)(in, out, n, MPI_FLOAT, MPI_SUM, comm);
    ON(Comm_free)(&comm);
    (void)round;
}

typedef void pattern_fn(enum side side, int round);
#define ROW(name, blocks_in)                                                                       \
    {                                                                                              \
#name, name, blocks_in                                                                     \
    }
static const struct pattern {
    const char *name;
    pattern_fn *call;
    int blocks_in; /* how many mean blocks of `in` it may read; 0: two for each rank */
} patterns[] = {
    ROW(bcast, 1),
    ROW(allreduce, 1),
    ROW(allgather, 1),
    ROW(alltoall, 0),
    ROW(gather, 1),
    ROW(scatter, 0),
    ROW(scan, 1),
    ROW(allreduce_in_place, 1),
    ROW(allreduce_changing_count, 1),
    ROW(allreduce_user_op, 1),
    ROW(gatherv, 2),
    ROW(gatherv_fixed_root, 2),
    ROW(scatterv, 0),
    ROW(allgatherv, 2),
    ROW(alltoallv, 0),
    ROW(alltoallv_sparse, 2),
    ROW(bcast_columns, 0),
    ROW(alltoall_columns, 0),
    ROW(alltoallw_columns, 0),
    ROW(neighbor_alltoall, 2),
    ROW(ibcast, 1),
    ROW(iallreduce, 1),
    ROW(ialltoallv, 0),
    ROW(brief_communicator, 1),
};

static void add(void *left, void *right, int *count, MPI_Datatype *type)
{
    for (int i = 0; i < *count; i++)
        ((float *)right)[i] += ((float *)left)[i];
    (void)type;
}

static void end_to_end(struct blocks *blocks)
{
    for (int r = 1; r < ranks; r++)
        blocks->offsets[r] = blocks->offsets[r - 1] + blocks->counts[r - 1];
}

/* Lays out blocks of about `floats`. `columns` is one rank's share of the columns of a row-major
 * matrix. */
static void describe(int floats)
{
    int width = floats >= 1024 ? 32 : 2;
    n = floats / width * width;
    MPI_Datatype strided;
    MPI_Type_vector(n / width, width, width * ranks, MPI_FLOAT, &strided);
    MPI_Type_create_resized(strided, 0, width * sizeof(float), &columns);
    MPI_Type_commit(&columns);
    MPI_Type_free(&strided);
    for (int r = 0; r < ranks; r++) {
        uneven.counts[r] = n / 2 + r % 3 * n / 2;
        pairs.counts[r] = n / 2 + (r + rank) % 3 * n / 2;
        neighbours.counts[r] = r == (rank + 1) % ranks || rank == (r + 1) % ranks ? n : 0;
        ones.counts[r] = 1;
        ones.offsets[r] = r * width * (int)sizeof(float);
        types[r] = columns;
    }
    end_to_end(&uneven);
    end_to_end(&pairs);
    end_to_end(&neighbours);
}

/* ---- Measuring ---- */

static size_t all_blocks(void) { return (size_t)n * 2 * ranks; }

static void fill(const struct pattern *pattern, int round)
{
    size_t total = pattern->blocks_in ? (size_t)n * pattern->blocks_in : all_blocks();
    int base = rank * 64 + round % 61;
    for (size_t i = 0; i < total; i++)
        in[i] = (float)(base + (int)(i & 1023));
}

static void check(const struct pattern *pattern)
{
    size_t bytes = all_blocks() * sizeof(float);
    float *first = malloc(bytes);
    for (enum side side = LAYER; side <= HOST; side++) {
        memset(out, 0, bytes);
        fill(pattern, 1);
        pattern->call(side, 1);
        if (side == LAYER)
            memcpy(first, out, bytes);
    }
    if (memcmp(first, out, bytes) != 0) {
        fprintf(stderr, "WRONG: %s of %d floats on rank %d\n", pattern->name, n, rank);
        MPI_Abort(ALL, 3);
    }
    free(first);
}

/* Seconds per call on the slowest rank. */
static double batch(enum side side, const struct pattern *pattern, int calls)
{
    static int round;
    int large = n * sizeof(float) >= LARGE_BYTES;
    double spent = 0, slowest;
    HOST(Barrier)(ALL);
    double start = MPI_Wtime();
    for (int i = 0; i < calls; i++) {
        fill(pattern, ++round);
        if (large) {
            HOST(Barrier)(ALL);
            start = MPI_Wtime();
        }
        pattern->call(side, round);
        if (large)
            spent += MPI_Wtime() - start;
    }
    spent = (large ? spent : MPI_Wtime() - start) / calls;
    HOST(Allreduce)(&spent, &slowest, 1, MPI_DOUBLE, MPI_MAX, ALL);
    return slowest;
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values)
{
    qsort(values, BATCHES, sizeof *values, ascending);
    return values[BATCHES / 2];
}

static void cell(const struct pattern *pattern, double seconds)
{
    double times[2][BATCHES], speedups[BATCHES];
    int calls[2];
    check(pattern);
    for (enum side side = LAYER; side <= HOST; side++) {
        batch(side, pattern, ranks);
        int fit = (int)(seconds / BATCHES / (batch(side, pattern, ranks) + 1e-7));
        calls[side] = (fit / ranks + 1) * ranks;
    }
    for (int b = 0; b < BATCHES; b++) {
        for (int turn = 0; turn < 2; turn++) {
            enum side side = (b + turn) % 2;
            times[side][b] = batch(side, pattern, calls[side]);
        }
        speedups[b] = times[HOST][b] / times[LAYER][b];
    }
    if (rank == 0) {
        printf("%s,%zu,%.3f,%.3f,%.3f,0\n", pattern->name, n * sizeof(float),
               median(times[LAYER]) * 1e6, median(times[HOST]) * 1e6, median(speedups));
        fflush(stdout);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(ALL, &rank);
    MPI_Comm_size(ALL, &ranks);
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 0.02;
    int max_bytes = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 16 << 20;
    srand(argc > 3 ? (unsigned)strtol(argv[3], NULL, 10) : 1);
    size_t room = (size_t)(3 << 20) * 2 * ranks;
    in = aligned_alloc(4096, room);
    out = aligned_alloc(4096, room);
    if (!in || !out || ranks > MAX_RANKS)
        return MPI_Abort(ALL, 2);
    memset(in, 0, room);
    memset(out, 0, room);
    MPI_Cart_create(ALL, 1, &ranks, &(int){ranks > 2}, 0, &ring);
    MPI_Op_create(add, 1, &user_sum);

    for (size_t s = 0; s < sizeof ranges / sizeof *ranges && ranges[s][1] <= max_bytes; s++) {
        // NOLINTNEXTLINE(cert-msc30-c,cert-msc50-cpp): a seed must give the same sizes every time
        describe((ranges[s][0] + rand() % (ranges[s][1] - ranges[s][0])) / (int)sizeof(float));
        for (size_t p = 0; p < sizeof patterns / sizeof *patterns; p++)
            cell(&patterns[p], seconds);
        MPI_Type_free(&columns);
    }

    MPI_Op_free(&user_sum);
    MPI_Comm_free(&ring);
    free(in);
    free(out);
    return MPI_Finalize();
}
