/* Times Strata's network layer beside a bare TCP socket, between two ranks of a PMIx job.
 *
 *   tests/support/launch --hosts 2x1 build/bench/socket-floor [SECONDS_PER_CELL]
 *   prints: pattern,bytes,socket_us,strata_us,ratio
 *
 * In an exchange both ranks send and receive one message. In a stream, rank 0 sends a window of
 * messages and rank 1 answers the last; the time is for one message. The socket has TCP_NODELAY and
 * otherwise the system's defaults, and is polled without a pause. Batches alternate between the two
 * sides, so both meet the same noise, and each figure is the median of its batches. */
#include "base/util.h"
#include "boot/launcher.h"
#include "ofi/ofi.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BATCHES = 15, WINDOW = 16 };
enum pattern { EXCHANGE, STREAM };

static const size_t sizes[] = {8, 256, 4096, 65536, 1 << 20, OFI_MAX_MESSAGE_BYTES};

static strata_host host = STRATA_HOST_INIT;
static struct ofi_endpoint *endpoint;
static int bare;
static char in[OFI_MAX_MESSAGE_BYTES], out[OFI_MAX_MESSAGE_BYTES];

static void require(bool condition, const char *cause)
{
    if (!condition) {
        fprintf(stderr, "socket-floor: %s\n", cause);
        exit(1);
    }
}

static void require_ok(strata_status status) { require(status == STRATA_OK, strata_last_error()); }

static void allgather(const void *mine, void *all, size_t bytes)
{
    require(host.publish(mine, bytes, host.context) == 0, "the launcher failed");
    for (int rank = 0; rank < host.ranks; rank++)
        require(host.fetch(rank, (char *)all + (size_t)rank * bytes, bytes, host.context) == 0,
                "the launcher failed");
}

/* Moves one message each way, or only one way if the other size is 0. */
typedef void move_fn(size_t outgoing, size_t incoming);

static size_t moved(ssize_t result)
{
    require(result > 0 || (result < 0 && errno == EAGAIN), "the socket failed");
    return result > 0 ? (size_t)result : 0;
}

static void move_by_socket(size_t outgoing, size_t incoming)
{
    for (size_t sent = 0, got = 0; sent < outgoing || got < incoming;) {
        if (sent < outgoing)
            sent += moved(send(bare, out + sent, outgoing - sent, MSG_DONTWAIT | MSG_NOSIGNAL));
        if (got < incoming)
            got += moved(recv(bare, in + got, incoming - got, MSG_DONTWAIT));
    }
}

static void finish(const struct ofi_transfer *transfer)
{
    while (ofi_state(transfer) == OFI_PENDING)
        ofi_progress(endpoint);
    require(ofi_state(transfer) == OFI_DONE, ofi_failure(transfer));
}

static void move_by_strata(size_t outgoing, size_t incoming)
{
    static uint64_t sent, got;
    struct ofi_transfer sending;
    struct ofi_transfer receiving;
    if (outgoing)
        ofi_send(endpoint, &sending, !host.rank, sent++, out, outgoing);
    if (incoming) {
        ofi_receive(endpoint, &receiving, !host.rank, got++, in, incoming);
        finish(&receiving);
    }
    if (outgoing)
        finish(&sending);
}

static double time_batch(move_fn *move, enum pattern pattern, size_t bytes, int rounds)
{
    move(1, 1);
    double start = seconds_now();
    for (int round = 0; round < rounds; round++) {
        if (pattern == EXCHANGE) {
            move(bytes, bytes);
            continue;
        }
        for (int i = 0; i < WINDOW; i++)
            move(host.rank ? 0 : bytes, host.rank ? bytes : 0);
        move(host.rank, !host.rank);
    }
    return (seconds_now() - start) / rounds / (pattern == STREAM ? WINDOW : 1);
}

static int ascending(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double values[BATCHES])
{
    qsort(values, BATCHES, sizeof *values, ascending);
    return values[BATCHES / 2];
}

static void measure(enum pattern pattern, size_t bytes, double seconds)
{
    move_fn *const sides[] = {move_by_socket, move_by_strata};
    time_batch(move_by_strata, pattern, bytes, 2);
    double round = time_batch(move_by_socket, pattern, bytes, 2) * (pattern == STREAM ? WINDOW : 1);
    int wishes[2];
    allgather(&(int){1 + (int)(seconds / BATCHES / 2 / round)}, wishes, sizeof(int));

    double times[2][BATCHES];
    double ratios[BATCHES];
    for (int batch = 0; batch < BATCHES; batch++) {
        for (int turn = 0; turn < 2; turn++) {
            int side = (batch + turn) % 2;
            times[side][batch] = time_batch(sides[side], pattern, bytes, wishes[0]);
        }
        ratios[batch] = times[1][batch] / times[0][batch];
    }
    if (host.rank == 0)
        printf("%s,%zu,%.2f,%.2f,%.2f\n", pattern == STREAM ? "stream" : "exchange", bytes,
               median(times[0]) * 1e6, median(times[1]) * 1e6, median(ratios));
}

static void open_endpoint(void)
{
    static struct settings settings;
    struct ofi_interface_list lists[3];
    static struct ofi_address addresses[3];
    require_ok(settings_load(&settings, NULL));
    ofi_list_interfaces(&settings, &lists[2]);
    allgather(&lists[2], lists, sizeof *lists);
    struct ofi_options options = {
        .settings = &settings, .rank = host.rank, .ranks = 2, .interface_lists = lists};
    require_ok(ofi_open(&options, &endpoint, &addresses[2]));
    allgather(&addresses[2], addresses, sizeof *addresses);
    require_ok(ofi_meet(endpoint, addresses));
}

static void open_socket(void)
{
    union ip_address mine = ofi_describe(endpoint)->ip;
    union ip_address both[2];
    socklen_t bytes = sizeof mine;
    bare = socket(mine.family, SOCK_STREAM, 0);
    require(bind(bare, &mine.any, bytes) == 0 && getsockname(bare, &mine.any, &bytes) == 0 &&
                (host.rank == 1 || listen(bare, 1) == 0),
            "cannot open a socket");
    allgather(&mine, both, sizeof mine);
    if (host.rank == 0)
        bare = accept(bare, NULL, NULL);
    require((host.rank == 0 || connect(bare, &both[0].any, bytes) == 0) &&
                setsockopt(bare, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0,
            "cannot connect the socket");
}

int main(int argc, char **argv)
{
    double seconds = argc > 1 ? strtod(argv[1], NULL) : 0.2;
    require(seconds > 0 && seconds <= 60, "the seconds for a cell must be above 0, up to 60");
    require(getenv("PMIX_RANK"), "run two ranks under a PMIx launcher");
    require_ok(launcher_host(&pmix_launcher, (struct fence_limits){0}, &host));
    require(host.ranks == 2, "run exactly two ranks");
    open_endpoint();
    open_socket();
    memset(out, 1, sizeof out);

    if (host.rank == 0)
        printf("# %s on %s\npattern,bytes,socket_us,strata_us,ratio\n",
               ofi_describe(endpoint)->provider, ofi_describe(endpoint)->interface);
    for (enum pattern pattern = EXCHANGE; pattern <= STREAM; pattern++)
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            measure(pattern, sizes[i], seconds);
    host.release(true, host.context);
    ofi_close(endpoint);
    return 0;
}
