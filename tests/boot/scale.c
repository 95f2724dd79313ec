/* The real start-up code, on one machine of a very large job. The machine's ranks are processes.
 * The host makes up the records of all others, which leaves out only the check of the network. */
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

enum { MACHINE_RANKS = 16, SMALL_JOB = 4096, LARGE_JOB = 40960 };

struct cost {
    int rounds;
    long fetches, heap_bytes, anonymous_bytes, shared_bytes;
    double cpu_seconds;
};

struct board {
    struct cost costs[MACHINE_RANKS];
    struct envelope published[2][MACHINE_RANKS]; /* by the round's parity */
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
    memcpy(&board->published[++board->costs[self->rank].rounds % 2][self->rank], mine, bytes);
    return !rank_barrier(self);
}

/* Each other machine is like this one. */
static int fetch(int rank, void *theirs, size_t bytes, void *context)
{
    const struct rank *self = context;
    struct board *board = self->shared;
    struct cost *cost = &board->costs[self->rank];
    cost->fetches++;
    memcpy(theirs, &board->published[cost->rounds % 2][rank % MACHINE_RANKS], bytes);
    if (cost->rounds == 2 && rank >= MACHINE_RANKS) {
        struct sbgp_locality *locality = (void *)((struct envelope *)theirs)->record;
        locality->host = locality->node = locality->kernel = (uint64_t)(rank / MACHINE_RANKS);
        snprintf(locality->host_name, sizeof locality->host_name, "n%d", rank / MACHINE_RANKS);
    }
    return 0;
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
    RUN_JOB(start_among_many, .ranks = MACHINE_RANKS, .manual = true, .context = &ranks,
            .placement = "[placement]\nversion = 1\n", .settings = SETTINGS("INTERFACE=lo"),
            .shared = board, .shared_bytes = sizeof *board);
    double cpu_seconds = 0;
    for (int rank = 0; rank < MACHINE_RANKS; rank++) {
        CHECK_EQUAL(board->costs[rank].rounds, 4);
        CHECK(board->costs[rank].fetches <= 3 * ranks / MACHINE_RANKS + 5);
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
