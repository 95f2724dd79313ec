/* Makes seeded random collective calls through Strata and through the host, and compares.
 *
 *   differential [TRIALS [SEED]]
 *
 * Each rank describes the same data with datatypes of its own, and passes junk where MPI reads
 * nothing.
 */
#include "differential.h"

/* The last two have topologies. */
enum { COMMUNICATORS = 7, TOPOLOGIES = 2 };

static void make_communicators(MPI_Comm *comms)
{
    int rank = rank_in(MPI_COMM_WORLD), ranks = size_of(MPI_COMM_WORLD), in = 0, out = 0;
    int sources[MOST_RANKS], destinations[MOST_RANKS], weights[MOST_RANKS] = {0};
    EXPECT(ranks <= MOST_RANKS);
    comms[0] = MPI_COMM_WORLD;
    comms[1] = MPI_COMM_SELF;
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[2]);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comms[3]);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 3 == 1, 0, &comms[4]);
    MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, &(int){ranks != 3}, 0, &comms[5]);
    for (int peer = 0; peer < ranks; peer++) {
        if (is_edge(peer, rank))
            sources[in++] = peer;
        if (is_edge(rank, peer))
            destinations[out++] = peer;
    }
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, in, sources, weights, out, destinations, weights,
                                   MPI_INFO_NULL, 0, &comms[6]);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    long trials = argc > 1 ? strtol(argv[1], NULL, 10) : 500;
    long seed = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
    int rank = rank_in(MPI_COMM_WORLD);
    MPI_Comm comms[COMMUNICATORS];
    make_communicators(comms);

    for (long i = 0; i < trials; i++) {
        seed_choices(seed, i, rank);
        struct trial t = {.collective = (enum collective)(i % COLLECTIVES)};
        int comm =
            COMMUNICATORS - 1 - common(is_neighborhood(t.collective) ? TOPOLOGIES : COMMUNICATORS);
        t.comm = comms[comm];
        if ((!serves_one_rank && size_of(t.comm) == 1) ||
            (getenv("SAFE_FOR_HOST") && is_neighborhood(t.collective)))
            continue;
        t.root = common(size_of(t.comm));
        t.variant = (unsigned)common(1 << 30);
        if (t.collective < REDUCE ? !moves_alike(&t) : !reduces_alike(&t)) {
            fprintf(stderr,
                    "FAILED: seed %ld, trial %ld: collective %d on communicator %d, rank %d\n",
                    seed, i, t.collective, comm, rank);
            MPI_Abort(MPI_COMM_WORLD, 1);
        }
    }
    for (int i = 2; i < COMMUNICATORS; i++)
        MPI_Comm_free(&comms[i]);
    return MPI_Finalize();
}
