/* Scenarios in which a call must fail, and tell the communicator's handler once. */
#include "scenario.h"

#include <signal.h>
#include <unistd.h>

static int handled;

static void count_error(MPI_Comm *comm, int *error, ...)
{
    (void)comm, (void)error;
    handled++;
}

static MPI_Comm counting_communicator(void)
{
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    warm_up(comm);
    return comm;
}

static int class_of_handled(int error)
{
    int class;
    EXPECT(error != MPI_SUCCESS);
    EXPECT(handled == 1);
    handled = 0;
    MPI_Error_class(error, &class);
    return class;
}

#define FAILS_AS_IN_HOST(name, ...)                                                                \
    do {                                                                                           \
        int class = class_of_handled(PMPI_##name(__VA_ARGS__));                                    \
        EXPECT(class_of_handled(MPI_##name(__VA_ARGS__)) == class);                                \
    } while (0)

static void bad_arguments(void)
{
    MPI_Comm comm = counting_communicator();
    int in[64] = {0}, out[64];
    FAILS_AS_IN_HOST(Bcast, in, 1, MPI_INT, ranks, comm);
    FAILS_AS_IN_HOST(Bcast, in, 1, MPI_INT, -3, comm);
    FAILS_AS_IN_HOST(Bcast, in, -1, MPI_INT, 0, comm);
    FAILS_AS_IN_HOST(Bcast, in, 1, MPI_DATATYPE_NULL, 0, comm);
    FAILS_AS_IN_HOST(Reduce, in, out, 1, MPI_INT, MPI_SUM, -2, comm);
    FAILS_AS_IN_HOST(Allreduce, in, out, 1, MPI_INT, MPI_OP_NULL, comm);
    FAILS_AS_IN_HOST(Allreduce, in, out, 1, MPI_FLOAT, MPI_BXOR, comm);
    FAILS_AS_IN_HOST(Allreduce, in, out, 1, MPI_INT, MPI_MAXLOC, comm);
    FAILS_AS_IN_HOST(Allgather, in, -1, MPI_INT, out, -1, MPI_INT, comm);
    FAILS_AS_IN_HOST(Gather, in, 1, MPI_INT, out, 1, MPI_INT, ranks, comm);
    EXPECT(class_of_handled(MPI_Allgather(in, 2, MPI_INT, out, 1, MPI_INT, comm)) ==
           MPI_ERR_TRUNCATE);
    warm_up(comm);
    MPI_Comm_free(&comm);
}

/* The communicator stays failed, and the world goes on. */
static void mismatch(void)
{
    enum { MOST = 40000 };
    MPI_Comm comm = counting_communicator();
    double *data = zeroed(MOST, sizeof *data);
    class_of_handled(MPI_Allreduce(MPI_IN_PLACE, data, rank ? MOST : 3, MPI_DOUBLE, MPI_SUM, comm));
    class_of_handled(MPI_Barrier(comm));
    MPI_Comm_free(&comm);
    warm_up(WORLD);
    free(data);
}

static void fatal_mismatch(void)
{
    int value = 1;
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_INT, rank ? MPI_SUM : MPI_MAX, WORLD);
    EXPECT(!"the default handler ends the job");
}

/* The host cannot finalize without the dead rank, so the survivors just leave. */
static void dead_peer(void)
{
    MPI_Comm comm = counting_communicator();
    PMPI_Barrier(WORLD);
    if (rank == ranks - 1) {
        usleep(200000);
        raise(SIGKILL);
    }
    class_of_handled(MPI_Barrier(comm));
    fprintf(stderr, "rank %d survived\n", rank);
    _Exit(0);
}

const struct scenario error_scenarios[] = {
    {"bad-arguments", bad_arguments}, {"mismatch", mismatch}, {"fatal-mismatch", fatal_mismatch},
    {"dead-peer", dead_peer},         {NULL, NULL},
};
