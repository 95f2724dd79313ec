/* Programs that run on the bare MPI though the standard does not promise it, and what Strata must
 * leave as it finds it. */
#include "scenarios.h"

#include <dirent.h>
#include <stdbool.h>
#include <unistd.h>

/* Rank 1 always arrives last, so it never waits, and it makes no other MPI call. */
static void late_rank_moves_messages(void)
{
    enum { SENDS = 3, MOST_ROUNDS = 400 };
    MPI_Request sending = MPI_REQUEST_NULL, receiving[SENDS];
    int sent = 0, done;
    for (int i = 0; rank == 1 && i < SENDS; i++)
        MPI_Irecv(NULL, 0, MPI_INT, 0, i, WORLD, &receiving[i]);
    MPI_Barrier(WORLD);
    for (int round = 0; sum_over(WORLD, sent) < SENDS; round++) {
        EXPECT(round < MOST_ROUNDS);
        if (rank == 1)
            usleep(5000);
        if (rank != 0)
            continue;
        if (sending == MPI_REQUEST_NULL)
            MPI_Issend(NULL, 0, MPI_INT, 1, sent, WORLD, &sending);
        MPI_Test(&sending, &done, MPI_STATUS_IGNORE);
        sent += done;
    }
    if (rank == 1)
        MPI_Waitall(SENDS, receiving, MPI_STATUSES_IGNORE);
}

/* Rank 1 joins each call only when it has a message that rank 0 sends after that call. */
static void giving_does_not_wait(void)
{
    EXPECT(ranks == 2);
    for (int kind = 0; kind < 3; kind++) {
        MPI_Comm comm = copy_of_world();
        for (int call = 1; call <= 100; call++) {
            int mine = rank ? 0 : call, both[] = {mine, mine}, ones[] = {1, 1}, places[] = {0, 1};
            if (rank == 1)
                MPI_Recv(NULL, 0, MPI_INT, 0, 0, comm, MPI_STATUS_IGNORE);
            if (kind == 0)
                MPI_Bcast(&mine, 1, MPI_INT, 0, comm);
            else if (kind == 1)
                MPI_Scatterv(both, ones, places, MPI_INT, &mine, 1, MPI_INT, 0, comm);
            else
                MPI_Gatherv(&mine, 1, MPI_INT, both, ones, places, MPI_INT, 1, comm);
            EXPECT((kind == 2 ? both[0] : mine) == call);
            if (rank == 0)
                MPI_Ssend(NULL, 0, MPI_INT, 1, 0, comm);
        }
        MPI_Comm_free(&comm);
    }
}

/* Rank 1 has room for two ints and is sent four. Rank 0 then waits for it in the host. */
static void too_little_room(bool own_block)
{
    int in[4] = {0}, out[8];
    if (own_block)
        MPI_Gather(in, rank ? 4 : 2, MPI_INT, out, 2, MPI_INT, 1, WORLD);
    else
        MPI_Bcast(in, rank ? 2 : 4, MPI_INT, 0, WORLD);
    if (rank == 0)
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    EXPECT(!"the default handler ends the job");
}

static void fatal_own_block(void) { too_little_room(true); }
static void fatal_peers_block(void) { too_little_room(false); }

/* A wildcard receive would take any message that Strata sent to a rank without it. */
static void ring_and_sum(void)
{
    int got = -1;
    MPI_Sendrecv(&rank, 1, MPI_INT, (rank + 1) % ranks, 0, &got, 1, MPI_INT, MPI_ANY_SOURCE,
                 MPI_ANY_TAG, WORLD, MPI_STATUS_IGNORE);
    EXPECT(got == (rank + ranks - 1) % ranks);
    warm_up(WORLD);
}

static int entries_in(const char *path)
{
    int count = 0;
    DIR *folder = opendir(path);
    EXPECT(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

static int shared_mappings(void)
{
    char line[512];
    int count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    EXPECT(maps);
    while (fgets(line, sizeof line, maps))
        count += strstr(line, " rw-s ") != NULL;
    fclose(maps);
    return count;
}

/* These print what the test compares with a bare run. */
static void resources(void)
{
    MPI_Request request;
    MPI_Ibarrier(WORLD, &request);
    wait_for(&request);
    warm_up(WORLD);
    if (rank == 0)
        fprintf(stderr, "has %d threads, %d files, %d segments\n", entries_in("/proc/self/task"),
                entries_in("/proc/self/fd"), shared_mappings());
    MPI_Barrier(WORLD);
}

static void surroundings(void)
{
    static const char *const symbols[] = {"hwloc_topology_init", "PMIx_Init", "fi_getinfo",
                                          "strata_init_hosted"};
    warm_up(WORLD);
    for (int i = 0; rank == 0 && i < COUNT_OF(symbols); i++) {
        Dl_info library = {.dli_fname = "none"};
        dladdr(dlsym(RTLD_DEFAULT, symbols[i]), &library);
        fprintf(stderr, "has %s from %s\n", symbols[i], library.dli_fname);
    }
    for (char **variable = environ; rank == 0 && *variable; variable++)
        fprintf(stderr, "has %.*s\n", (int)strcspn(*variable, "="), *variable);
}

const struct scenario guest_scenarios[] = {
    {"guest/late-rank", late_rank_moves_messages},
    {"guest/giving", giving_does_not_wait},
    {"fatal-own-block", fatal_own_block},
    {"fatal-peers-block", fatal_peers_block},
    {"ring", ring_and_sum},
    {"resources", resources},
    {"surroundings", surroundings},
    {NULL, NULL},
};
