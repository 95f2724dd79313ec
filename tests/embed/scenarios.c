#include "scenario.h"

#include <stdbool.h>
#include <string.h>

int rank, ranks;

/* Another host's tests may name a list of their own. */
#if defined(MORE_SCENARIOS_HEADER)
#include MORE_SCENARIOS_HEADER
#elif defined(MORE_SCENARIOS)
extern const struct scenario MORE_SCENARIOS[];
#else
#define MORE_SCENARIOS
#endif

void warm_up(MPI_Comm comm)
{
    int size = size_of(comm);
    for (int i = 0; i < 7; i++) {
        int mine = rank_in(comm) + i, sum = -1;
        MPI_Scan(&mine, &sum, 1, MPI_INT, MPI_SUM, comm);
        EXPECT(sum == (mine + i) * (mine - i + 1) / 2);
        MPI_Allreduce(&mine, &sum, 1, MPI_INT, MPI_SUM, comm);
        EXPECT(sum == size * (size - 1) / 2 + size * i);
    }
}

/* A name runs one scenario, or all those whose names it starts, up to a slash. */
static void run(const char *name)
{
    const struct scenario *const lists[] = {data_scenarios,  datatype_scenarios,
                                            loose_scenarios, communicator_scenarios,
                                            error_scenarios, MORE_SCENARIOS};
    size_t length = strlen(name);
    bool known = false;
    for (int i = 0; i < COUNT_OF(lists); i++)
        for (const struct scenario *s = lists[i]; s->name; s++)
            if (strncmp(s->name, name, length) == 0 &&
                (!s->name[length] || s->name[length] == '/')) {
                if (rank == 0)
                    fprintf(stderr, "scenario %s\n", s->name);
                s->run();
                known = true;
            }
    EXPECT(known);
}

int main(int argc, char **argv)
{
    int provided;
    if (argc > 1 && strcmp(argv[1], "threads") == 0) {
        MPI_Init_thread(&argc, &argv, MPI_THREAD_MULTIPLE, &provided);
        EXPECT(provided == MPI_THREAD_MULTIPLE);
    } else {
        MPI_Init(&argc, &argv);
    }
    rank = rank_in(WORLD);
    ranks = size_of(WORLD);
    for (int i = 1; i < argc; i++)
        run(argv[i]);
    return MPI_Finalize();
}
