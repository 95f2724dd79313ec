/* Times a preloaded collective layer against its host MPI in one run, and checks results.
 *
 *   yardstick [SECONDS_PER_CELL [MAX_BYTES]]
 *   prints: collective,bytes,layer_us,host_us,speedup,exchange_us
 *
 * Batches alternate between MPI_X (the layer) and the host's own, so both meet the same
 * noise; with nothing preloaded the speedup is 1. exchange_us is the floor of any two-rank
 * collective at that moment: both ranks raise a shared flag and wait for the other's. It is
 * 0 unless the job is two ranks on one host.
 *
 * Inputs are rewritten before every call: data left in a reader's cache by the previous call
 * would flatter shared-memory paths. The root rotates. Small cells run back to back; large
 * cells are timed call by call after a barrier. A batch's time is its slowest rank's.
 */
#include "host.h"

#include <mpi.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum kind { BARRIER, BCAST, REDUCE, ALLREDUCE, ALLGATHER, ALLTOALL, REDUCE_SCATTER, KINDS };
enum side { LAYER, HOST };
enum { BATCHES = 7, LARGE_BYTES = 16384, FLAG_STRIDE = 32, EXCHANGES = 2000 };

static const char *const names[KINDS] = {"barrier",   "bcast",    "reduce",        "allreduce",
                                         "allgather", "alltoall", "reduce_scatter"};
static const int sizes[] = {8, 256, 4096, 65536, 1 << 20, 16 << 20};
static int rank, ranks;
static float *in, *out;
static _Atomic long *flags;

static float value(int who, int round) { return (float)(who + 1 + round % 61); }

static void fill(enum kind kind, int count, int round)
{
    size_t total = (size_t)count * (kind == ALLTOALL || kind == REDUCE_SCATTER ? ranks : 1);
    float mine = value(rank, round);
    if (kind == BCAST && rank != round % ranks)
        return;
    for (size_t i = 0; i < total; i++)
        in[i] = mine;
}

static void call(enum side side, enum kind kind, int n, int round)
{
#define ON(name) (side == LAYER ? MPI_##name : HOST(name))
    MPI_Comm all = MPI_COMM_WORLD;
    int root = round % ranks;
    switch (kind) {
    case BARRIER: ON(Barrier)(all); break;
    case BCAST: ON(Bcast)(rank == root ? in : out, n, MPI_FLOAT, root, all); break;
    case REDUCE: ON(Reduce)(in, out, n, MPI_FLOAT, MPI_SUM, root, all); break;
    case ALLREDUCE: ON(Allreduce)(in, out, n, MPI_FLOAT, MPI_SUM, all); break;
    case ALLGATHER: ON(Allgather)(in, n, MPI_FLOAT, out, n, MPI_FLOAT, all); break;
    case ALLTOALL: ON(Alltoall)(in, n, MPI_FLOAT, out, n, MPI_FLOAT, all); break;
    default: ON(Reduce_scatter_block)(in, out, n, MPI_FLOAT, MPI_SUM, all);
    }
}

static void check(enum kind kind, int count, int round)
{
    int root = round % ranks, per_rank = kind == ALLGATHER || kind == ALLTOALL;
    float whole = 0;
    if ((kind == BCAST && rank == root) || (kind == REDUCE && rank != root))
        return;
    for (int r = 0; r < ranks; r++)
        whole += kind != BCAST || r == root ? value(r, round) : 0;
    for (int block = 0; block < (per_rank ? ranks : 1); block++) {
        float want = per_rank ? value(block, round) : whole;
        for (size_t i = (size_t)block * count; i < (size_t)(block + 1) * count; i++)
            if (out[i] != want) {
                fprintf(stderr, "WRONG: %s of %d floats, rank %d, element %zu: %g, not %g\n",
                        names[kind], count, rank, i, out[i], want);
                MPI_Abort(MPI_COMM_WORLD, 3);
            }
    }
}

/* Seconds per call on the slowest rank. */
static double batch(enum side side, enum kind kind, int bytes, int calls)
{
    static int round;
    int count = bytes / (int)sizeof(float);
    double spent = 0, slowest;
    HOST(Barrier)(MPI_COMM_WORLD);
    double start = MPI_Wtime();
    for (int i = 0; i < calls; i++) {
        fill(kind, count, ++round);
        if (bytes >= LARGE_BYTES) {
            HOST(Barrier)(MPI_COMM_WORLD);
            start = MPI_Wtime();
        }
        call(side, kind, count, round);
        if (bytes >= LARGE_BYTES)
            spent += MPI_Wtime() - start;
    }
    if (bytes < LARGE_BYTES)
        spent = MPI_Wtime() - start;
    check(kind, count, round);
    spent /= calls;
    HOST(Allreduce)(&spent, &slowest, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    return slowest;
}

static double exchange(void)
{
    static long step;
    double start = 0;
    for (int i = 0; flags && i <= EXCHANGES; i++) {
        atomic_store_explicit(&flags[rank * FLAG_STRIDE], ++step, memory_order_release);
        while (atomic_load_explicit(&flags[!rank * FLAG_STRIDE], memory_order_acquire) < step)
            ;
        if (i == 0)
            start = MPI_Wtime();
    }
    return flags ? (MPI_Wtime() - start) / EXCHANGES : 0;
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

static void cell(enum kind kind, int bytes, double seconds)
{
    double times[2][BATCHES], speedups[BATCHES], floors[BATCHES];
    int calls[2];
    for (enum side side = LAYER; side <= HOST; side++) {
        batch(side, kind, bytes, ranks);
        int fit = (int)(seconds / BATCHES / (batch(side, kind, bytes, 2 * ranks) + 1e-7));
        calls[side] = (fit / ranks + 1) * ranks;
    }
    for (int b = 0; b < BATCHES; b++) {
        for (int turn = 0; turn < 2; turn++) {
            enum side side = (b + turn) % 2;
            times[side][b] = batch(side, kind, bytes, calls[side]);
        }
        speedups[b] = times[HOST][b] / times[LAYER][b];
        floors[b] = exchange();
    }
    if (rank == 0) {
        printf("%s,%d,%.3f,%.3f,%.3f,%.3f\n", names[kind], bytes, median(times[LAYER]) * 1e6,
               median(times[HOST]) * 1e6, median(speedups), median(floors) * 1e6);
        fflush(stdout);
    }
}

static MPI_Win share_flags(void)
{
    MPI_Win window = MPI_WIN_NULL;
    MPI_Comm local;
    MPI_Aint bytes = 2 * FLAG_STRIDE * sizeof *flags;
    int neighbours, unit;
    HOST(Comm_split_type)(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &local);
    MPI_Comm_size(local, &neighbours);
    if (ranks == 2 && neighbours == 2) {
        MPI_Win_allocate_shared(rank ? 0 : bytes, 1, MPI_INFO_NULL, local, &flags, &window);
        MPI_Win_shared_query(window, 0, &bytes, &unit, &flags);
        flags[rank * FLAG_STRIDE] = 0;
        HOST(Barrier)(local);
    }
    HOST(Comm_free)(&local);
    return window;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 0.02;
    int max_bytes = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 16 << 20;
    size_t room = ((size_t)max_bytes * ranks + 4095) / 4096 * 4096;
    in = aligned_alloc(4096, room);
    out = aligned_alloc(4096, room);
    if (!in || !out)
        return MPI_Abort(MPI_COMM_WORLD, 2);
    memset(in, 0, room);
    memset(out, 0, room);
    MPI_Win window = share_flags();

    cell(BARRIER, 0, seconds);
    for (enum kind kind = BCAST; kind < KINDS; kind++)
        for (size_t s = 0; s < sizeof sizes / sizeof *sizes && sizes[s] <= max_bytes; s++)
            cell(kind, sizes[s], seconds);

    if (flags)
        MPI_Win_free(&window);
    free(in);
    free(out);
    return MPI_Finalize();
}
