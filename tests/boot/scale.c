/* The real start-up code, on one machine of a very large job. The machine's ranks are processes.
 * One more process stands in for all others: it makes up their records, and sends them up the
 * spanning tree. That leaves out only the check of the network. */
#include "ml/setup/bootstrap.h"
#include "ml/setup/directory.h"
#include "ml/setup/reach.h"
#include "ml/team/team.h"
#include "support/job.h"
#include "support/unit.h"

#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MACHINE_RANKS = 16, SMALL_JOB = 4096, LARGE_JOB = 40960 };
enum { VERSIONS, LOCALITIES, ADDRESSES, OUTCOME, ROUNDS };

struct cost {
    int rounds;
    long fetches, heap_bytes, anonymous_bytes, shared_bytes;
    double cpu_seconds;
};

struct board {
    struct cost costs[MACHINE_RANKS];
    struct envelope published[ROUNDS][MACHINE_RANKS];
    size_t bytes[ROUNDS];
};

__typeof__(reach_neighbors) __wrap_reach_neighbors;

strata_status __wrap_reach_neighbors(struct world *world, bool *udp_passes)
{
    (void)world;
    *udp_passes = true;
    return STRATA_OK;
}

static int publish(const void *mine, size_t bytes, void *context)
{
    const struct rank *self = context;
    struct board *board = self->shared;
    int round = board->costs[self->rank].rounds++;
    CHECK(round < ROUNDS);
    memcpy(&board->published[round][self->rank], mine, bytes);
    if (self->rank == 0)
        board->bytes[round] = bytes;
    return !rank_barrier(self);
}

/* Each other machine is like this one. */
static void make_up(const struct board *board, int round, int rank, void *theirs)
{
    memcpy(theirs, &board->published[round][rank % MACHINE_RANKS], board->bytes[round]);
    if (round == LOCALITIES && rank >= MACHINE_RANKS) {
        struct sbgp_locality *locality = (void *)((struct envelope *)theirs)->record;
        locality->host = locality->node = locality->kernel = (uint64_t)(rank / MACHINE_RANKS);
        snprintf(locality->host_name, sizeof locality->host_name, "n%d", rank / MACHINE_RANKS);
    }
}

static int fetch(int rank, void *theirs, size_t bytes, void *context)
{
    const struct rank *self = context;
    struct board *board = self->shared;
    struct cost *cost = &board->costs[self->rank];
    cost->fetches++;
    CHECK_EQUAL(bytes, board->bytes[cost->rounds - 1]);
    make_up(board, cost->rounds - 1, rank, theirs);
    return 0;
}

static int dial_rank_0(const struct board *board, int child)
{
    struct locality_record root;
    struct spanning_handshake handshake = {.rank = child};
    memcpy(&root, board->published[LOCALITIES][0].record, sizeof root);
    memcpy(&handshake.nonce, &board->published[VERSIONS][0], sizeof handshake.nonce);
    int link = socket(AF_INET, SOCK_STREAM, 0);
    while (connect(link, &root.tree_listener.any, sizeof root.tree_listener) != 0)
        usleep(1000);
    CHECK_EQUAL(send(link, &handshake, sizeof handshake, 0), sizeof handshake);
    CHECK_EQUAL(recv(link, &handshake, sizeof handshake, MSG_WAITALL), sizeof handshake);
    return link;
}

/* Plays the children of rank 0 that are on other machines. */
static void stand_in(const struct rank *self, int ranks)
{
    const struct board *board = self->shared;
    int links[SPANNING_CHILDREN];
    char *records = check_calloc((size_t)ranks, sizeof(struct envelope));
    rank_barrier(self);
    for (int round = LOCALITIES; round < ROUNDS; round++) {
        rank_barrier(self);
        size_t bytes = board->bytes[round];
        for (int i = 0, child = MACHINE_RANKS; child < ranks && round == LOCALITIES; child *= 2)
            links[i++] = dial_rank_0(board, child);
        for (int rank = MACHINE_RANKS; rank < ranks; rank++)
            make_up(board, round, rank, records + (size_t)rank * bytes);
        for (int i = 0, child = MACHINE_RANKS; child < ranks; child *= 2) {
            size_t length = (size_t)min_int(child, ranks - child) * bytes;
            CHECK_EQUAL(send(links[i++], records + (size_t)child * bytes, length, 0), length);
        }
    }
    free(records);
    rank_barrier(self);
}

static long status_bytes(const char *name)
{
    char line[128];
    long kibibytes = -1;
    FILE *file = fopen("/proc/self/status", "r");
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, name, strlen(name)) == 0)
            kibibytes = strtol(line + strlen(name), NULL, 10);
    CHECK(file && fclose(file) == 0 && kibibytes >= 0);
    return kibibytes * 1024;
}

static void start_among_many(struct rank *self)
{
    int ranks = *(int *)self->context;
    if (self->rank == MACHINE_RANKS) {
        stand_in(self, ranks);
        return;
    }
    struct cost *cost = &((struct board *)self->shared)->costs[self->rank];
    strata_host host = {.size = sizeof host,
                        .rank = self->rank,
                        .ranks = ranks,
                        .context = self,
                        .publish = publish,
                        .fetch = fetch};
    clock_t start = clock();
    CHECK_OK(strata_init_hosted(&host, &self->options, &self->world));
    cost->cpu_seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    cost->heap_bytes = (long)(mallinfo2().uordblks + mallinfo2().hblkhd);
    cost->anonymous_bytes = status_bytes("RssAnon:");
    cost->shared_bytes = (long)directory_bytes(ranks, MACHINE_RANKS);
    CHECK_EQUAL(strata_team_size(self->world), ranks);
    CHECK_EQUAL(strata_team_nodes(self->world), ranks / MACHINE_RANKS);

    /* The world cannot make a call, but the machine's own ranks can. */
    int own[MACHINE_RANKS], sum = self->rank;
    strata_team *team;
    for (int rank = 0; rank < MACHINE_RANKS; rank++)
        own[rank] = rank;
    CHECK_OK(strata_team_derive(self->world, own, MACHINE_RANKS, 1, NULL, &team));
    CHECK_OK(strata_allreduce(team, &sum, &sum, 1, STRATA_INT32, STRATA_SUM));
    CHECK_EQUAL(sum, MACHINE_RANKS * (MACHINE_RANKS - 1) / 2);
    rank_barrier(self);
}

static void measure(int ranks, struct board *board)
{
    /* A job with a placement finds libfabric loaded. This one changes nothing. */
    RUN_JOB(start_among_many, .ranks = MACHINE_RANKS + 1, .manual = true, .context = &ranks,
            .placement = "[placement]\nversion = 1\n", .settings = SETTINGS("INTERFACE=lo"),
            .shared = board, .shared_bytes = sizeof *board);
    double cpu_seconds = 0;
    for (int rank = 0; rank < MACHINE_RANKS; rank++) {
        CHECK_EQUAL(board->costs[rank].rounds, ROUNDS);
        CHECK_EQUAL(board->costs[rank].fetches, 3);
        cpu_seconds += board->costs[rank].cpu_seconds;
    }
    print_message(
        "%d ranks: %ld fetches and %.1f ms of CPU time a process, and %ld KiB a machine\n", ranks,
        board->costs[0].fetches, 1e3 * cpu_seconds / MACHINE_RANKS,
        board->costs[0].shared_bytes / 1024);
}

TEST(test_a_process_keeps_little_for_each_rank)
{
    static struct board small, large;
    measure(SMALL_JOB, &small);
    measure(LARGE_JOB, &large);
    double most_heap = 0, resident = 0;
    for (int rank = 0; rank < MACHINE_RANKS; rank++) {
        double heap = (double)(large.costs[rank].heap_bytes - small.costs[rank].heap_bytes) /
                      (LARGE_JOB - SMALL_JOB);
        most_heap = heap > most_heap ? heap : most_heap;
        resident +=
            (double)(large.costs[rank].anonymous_bytes - small.costs[rank].anonymous_bytes) /
            (LARGE_JOB - SMALL_JOB) / MACHINE_RANKS;
    }
    print_message("for each further rank, a process keeps at most %.1f bytes, and on average %.1f "
                  "are resident\n",
                  most_heap, resident);
    CHECK(most_heap <= 16);
    CHECK(large.costs[0].shared_bytes <= small.costs[0].shared_bytes * (LARGE_JOB / SMALL_JOB));
}

TEST_MAIN(cmocka_unit_test(test_a_process_keeps_little_for_each_rank))
