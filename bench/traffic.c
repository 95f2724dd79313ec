/* Counts what each MPI collective sends between test hosts.
 *
 *   traffic EMPTY_FILE BYTES...
 *   prints, for one call: collective,bytes,data_segments,link_packets,link_bytes
 *
 * The figures are sums over all hosts and means over all roots. A data segment is a TCP segment
 * that carries new data. The link's counters include headers and acknowledgements, and take a
 * run of segments that the kernel hands over at once as one packet.
 *
 * Ranks meet between calls in the file, which the hosts of on-hosts can all map. That sends
 * nothing, and keeps TCP from merging one call's messages with the next's.
 */
#include "host.h"

#include <fcntl.h>
#include <mpi.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum kind {
    BARRIER,
    BCAST,
    REDUCE,
    ALLREDUCE,
    SCAN,
    GATHER,
    GATHERV,
    SCATTER,
    SCATTERV,
    ALLGATHER,
    ALLGATHERV,
    ALLTOALL,
    ALLTOALLV,
    REDUCE_SCATTER,
    KINDS
};
enum { SEGMENTS, PACKETS, BYTES, COUNTERS };
enum { MAX_RANKS = 256, LINE_BYTES = 8192 };

static const char *const names[KINDS] = {
    "barrier", "bcast",    "reduce",    "allreduce",  "scan",     "gather",    "gatherv",
    "scatter", "scatterv", "allgather", "allgatherv", "alltoall", "alltoallv", "reduce_scatter"};
static int rank, ranks, leads_host;
static _Atomic long *arrivals;

static _Noreturn void give_up(const char *what)
{
    perror(what);
    MPI_Abort(MPI_COMM_WORLD, 2);
    exit(2);
}

static void meet(void)
{
    static long meetings;
    long everyone = ++meetings * ranks;
    for (++*arrivals; *arrivals < everyone; sched_yield()) {
        int found;
        PMPI_Iprobe(MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    }
}

/* Reads a line that has `key` in it. */
static char *find_line(FILE *file, const char *key, char *line)
{
    while (file && fgets(line, LINE_BYTES, file))
        if (strstr(line, key))
            return strstr(line, key) + strlen(key);
    give_up(key);
}

static long nth_number(char *text, int n)
{
    while (n-- > 0)
        strtol(text, &text, 10);
    return strtol(text, NULL, 10);
}

static void read_counters(long counters[COUNTERS])
{
    char line[LINE_BYTES];
    FILE *file = fopen("/proc/self/net/dev", "r");
    char *link = find_line(file, "eth0:", line);
    counters[BYTES] = nth_number(link, 8);
    counters[PACKETS] = nth_number(link, 9);
    fclose(file);

    /* A line of names, and then one of values. */
    file = fopen("/proc/self/net/netstat", "r");
    int column = -1;
    for (const char *name = find_line(file, " TCPOrigDataSent", line); name > line; name--)
        column += name[-1] == ' ';
    counters[SEGMENTS] = nth_number(find_line(file, "TcpExt:", line), column);
    fclose(file);
}

static void call(enum kind kind, const float *in, float *out, int n, int root)
{
    MPI_Comm all = MPI_COMM_WORLD;
    MPI_Datatype t = MPI_FLOAT;
    int counts[MAX_RANKS], starts[MAX_RANKS];
    for (int r = 0; r < ranks; r++) {
        counts[r] = n;
        starts[r] = r * n;
    }
    switch (kind) {
    case BARRIER: MPI_Barrier(all); break;
    case BCAST: MPI_Bcast(out, n, t, root, all); break;
    case REDUCE: MPI_Reduce(in, out, n, t, MPI_SUM, root, all); break;
    case ALLREDUCE: MPI_Allreduce(in, out, n, t, MPI_SUM, all); break;
    case SCAN: MPI_Scan(in, out, n, t, MPI_SUM, all); break;
    case GATHER: MPI_Gather(in, n, t, out, n, t, root, all); break;
    case GATHERV: MPI_Gatherv(in, n, t, out, counts, starts, t, root, all); break;
    case SCATTER: MPI_Scatter(in, n, t, out, n, t, root, all); break;
    case SCATTERV: MPI_Scatterv(in, counts, starts, t, out, n, t, root, all); break;
    case ALLGATHER: MPI_Allgather(in, n, t, out, n, t, all); break;
    case ALLGATHERV: MPI_Allgatherv(in, n, t, out, counts, starts, t, all); break;
    case ALLTOALL: MPI_Alltoall(in, n, t, out, n, t, all); break;
    case ALLTOALLV: MPI_Alltoallv(in, counts, starts, t, out, counts, starts, t, all); break;
    default: MPI_Reduce_scatter_block(in, out, n, t, MPI_SUM, all);
    }
}

static void cell(enum kind kind, int bytes)
{
    int count = bytes / (int)sizeof(float), calls = ranks < 8 ? 8 / ranks * ranks : ranks;
    float *in = calloc((size_t)count * ranks + 1, sizeof *in);
    float *out = calloc((size_t)count * ranks + 1, sizeof *out);
    long before[COUNTERS] = {0}, sent[COUNTERS] = {0}, total[COUNTERS];
    if (!in || !out)
        give_up("buffers");
    /* The first pass makes the connections. */
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < calls; i++) {
            meet();
            call(kind, in, out, count, i % ranks);
        }
        meet();
        if (leads_host)
            read_counters(pass ? sent : before);
    }
    meet();
    for (int i = 0; i < COUNTERS; i++)
        sent[i] -= before[i];
    HOST(Reduce)(sent, total, COUNTERS, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("%s,%d,%.1f,%.1f,%.0f\n", names[kind], bytes, (double)total[SEGMENTS] / calls,
               (double)total[PACKETS] / calls, (double)total[BYTES] / calls);
    free(in);
    free(out);
}

int main(int argc, char **argv)
{
    MPI_Comm host;
    int place;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    HOST(Comm_split_type)(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &place);
    HOST(Comm_free)(&host);
    leads_host = place == 0;

    int file = argc > 1 && ranks <= MAX_RANKS ? open(argv[1], O_RDWR) : -1;
    if (file < 0 || ftruncate(file, sizeof *arrivals) != 0)
        give_up("traffic EMPTY_FILE BYTES..., on at most 256 ranks");
    arrivals = mmap(NULL, sizeof *arrivals, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (arrivals == MAP_FAILED)
        give_up(argv[1]);

    cell(BARRIER, 0);
    for (int i = 2; i < argc; i++)
        for (enum kind kind = BCAST; kind < KINDS; kind++)
            cell(kind, (int)strtol(argv[i], NULL, 10));
    return MPI_Finalize();
}
