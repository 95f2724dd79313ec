/* A complete host: a parallel runtime that starts Strata with no launcher and no PMIx.
 *
 *     host [RANKS]
 *
 * The runtime is as small as they come. Rank 0 forks the other ranks and keeps a socket to each.
 * All that Strata asks of it is an allgather at start-up.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <strata.h>

enum { MAX_RANKS = 64 };

typedef struct runtime {
    int rank, ranks;
    int socket_to[MAX_RANKS]; /* rank 0 has one to every other rank; the others, one to rank 0 */
} runtime;

enum direction { SEND, RECEIVE };

static bool transfer(int socket, enum direction direction, char *data, size_t bytes)
{
    while (bytes > 0) {
        ssize_t moved = direction == SEND ? send(socket, data, bytes, MSG_NOSIGNAL)
                                          : recv(socket, data, bytes, 0);
        if (moved < 0 && errno == EINTR)
            continue;
        if (moved <= 0)
            return false;
        data += moved;
        bytes -= (size_t)moved;
    }
    return true;
}

static int allgather(const void *mine, void *all, size_t bytes, void *context)
{
    const runtime *self = context;
    char *blocks = all;
    char *own = memcpy(blocks + (size_t)self->rank * bytes, mine, bytes);
    size_t total = (size_t)self->ranks * bytes;
    bool ok = true;

    if (self->rank != 0) {
        ok = transfer(self->socket_to[0], SEND, own, bytes) &&
             transfer(self->socket_to[0], RECEIVE, blocks, total);
    } else {
        for (int peer = 1; ok && peer < self->ranks; peer++)
            ok = transfer(self->socket_to[peer], RECEIVE, blocks + (size_t)peer * bytes, bytes);
        for (int peer = 1; ok && peer < self->ranks; peer++)
            ok = transfer(self->socket_to[peer], SEND, blocks, total);
    }
    return ok ? 0 : -1;
}

/* Returns once in each rank. A rank holds no socket but its own, so it sees its peer's death. */
static bool fork_ranks(runtime *self)
{
    for (int peer = 1; peer < self->ranks; peer++) {
        int ends[2];
        if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
            return false;
        pid_t child = fork();
        if (child < 0)
            return false;
        if (child == 0) {
            close(ends[0]);
            for (int elder = 1; elder < peer; elder++)
                close(self->socket_to[elder]);
            self->rank = peer;
            self->socket_to[0] = ends[1];
            return true;
        }
        close(ends[1]);
        self->socket_to[peer] = ends[0];
    }
    return true;
}

static void check(strata_status status)
{
    if (status != STRATA_OK) {
        fprintf(stderr, "host: %s\n", strata_last_error());
        exit(EXIT_FAILURE);
    }
}

static int sum_of_ranks(strata_team *team, int rank)
{
    int32_t sum = rank;
    check(strata_allreduce(team, STRATA_IN_PLACE, &sum, 1, STRATA_INT32, STRATA_SUM));
    return sum;
}

/* A group of the host becomes a team: its members list their world ranks, and nobody else calls. */
static int sum_of_even_ranks(strata_team *world, const runtime *self)
{
    int members[MAX_RANKS];
    int count = 0;
    for (int rank = 0; rank < self->ranks; rank += 2)
        members[count++] = rank;

    strata_team *evens;
    check(strata_team_create(world, members, count, 0, NULL, &evens));
    int sum = sum_of_ranks(evens, self->rank);
    check(strata_team_free(evens));
    return sum;
}

static bool children_succeeded(void)
{
    bool ok = true;
    for (int status; wait(&status) > 0;)
        ok = ok && status == 0;
    return ok;
}

int main(int argc, char **argv)
{
    char *rest = NULL;
    long ranks = argc > 1 ? strtol(argv[1], &rest, 10) : 4;
    if (argc > 2 || (rest && *rest) || ranks < 1 || ranks > MAX_RANKS) {
        fprintf(stderr, "usage: host [RANKS], with 1 to %d ranks\n", MAX_RANKS);
        return EXIT_FAILURE;
    }
    runtime self = {.ranks = (int)ranks};
    if (!fork_ranks(&self)) {
        perror("host: cannot start the ranks");
        return EXIT_FAILURE;
    }

    strata_host host = STRATA_HOST_INIT;
    host.rank = self.rank;
    host.ranks = self.ranks;
    host.context = &self;
    host.allgather = allgather;
    strata_team *world;
    check(strata_init_hosted(&host, NULL, &world));

    int sum = sum_of_ranks(world, self.rank);
    int even_sum = self.rank % 2 == 0 ? sum_of_even_ranks(world, &self) : 0;
    if (self.rank == 0)
        printf("ranks=%d nodes=%d sum=%d even_sum=%d\n", self.ranks, strata_team_nodes(world), sum,
               even_sum);

    check(strata_finalize(world));
    return children_succeeded() ? EXIT_SUCCESS : EXIT_FAILURE;
}
