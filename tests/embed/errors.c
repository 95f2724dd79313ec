/* Scenarios in which a call must fail, and tell the communicator's handler once. */
#include "host.h"
#include "scenario.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int handled;

static void count_error(MPI_Comm *comm, int *error, ...)
{
    (void)comm, (void)error;
    handled++;
}

static MPI_Comm new_counting_communicator(void)
{
    MPI_Comm comm;
    MPI_Errhandler handler;
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_create_errhandler(count_error, &handler);
    MPI_Comm_set_errhandler(comm, handler);
    MPI_Errhandler_free(&handler);
    return comm;
}

/* The world's handler stays fatal, so an error that goes to the wrong communicator ends the job. */
static MPI_Comm counting_communicator(void)
{
    MPI_Comm comm = new_counting_communicator();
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
        int class = class_of_handled(HOST(name)(__VA_ARGS__));                                     \
        EXPECT(class_of_handled(MPI_##name(__VA_ARGS__)) == class);                                \
    } while (0)

static void bad_arguments(void)
{
    MPI_Comm comm = counting_communicator();
    int in[64] = {0}, out[64];
    FAILS_AS_IN_HOST(Bcast, in, 1, MPI_INT, ranks, comm);
    FAILS_AS_IN_HOST(Bcast, in, 1, MPI_INT, -9, comm);
    FAILS_AS_IN_HOST(Bcast, in, -1, MPI_INT, 0, comm);
    FAILS_AS_IN_HOST(Bcast, in, 1, MPI_DATATYPE_NULL, 0, comm);
    FAILS_AS_IN_HOST(Reduce, in, out, 1, MPI_INT, MPI_SUM, -2, comm);
    FAILS_AS_IN_HOST(Allreduce, in, out, 1, MPI_INT, MPI_OP_NULL, comm);
    FAILS_AS_IN_HOST(Allreduce, in, out, 1, MPI_FLOAT, MPI_BXOR, comm);
    FAILS_AS_IN_HOST(Allreduce, in, out, 1, MPI_INT, MPI_MAXLOC, comm);
    FAILS_AS_IN_HOST(Allgather, in, -1, MPI_INT, out, -1, MPI_INT, comm);
    FAILS_AS_IN_HOST(Gather, in, 1, MPI_INT, out, 1, MPI_INT, ranks, comm);
    FAILS_AS_IN_HOST(Allreduce, in, out, 1, MPI_INT, MPI_REPLACE, comm);
    EXPECT(class_of_handled(MPI_Allgather(in, 2, MPI_INT, out, 1, MPI_INT, comm)) ==
           MPI_ERR_TRUNCATE);
    warm_up(comm);
    MPI_Comm_free(&comm);
}

static int reduce_blocking(double *data, int count, MPI_Op op, MPI_Comm comm)
{
    return MPI_Allreduce(MPI_IN_PLACE, data, count, MPI_DOUBLE, op, comm);
}

int (*reduce_in_place)(double *, int, MPI_Op, MPI_Comm) = reduce_blocking;

static void mismatch(void)
{
    enum { MOST = 40000 };
    double *data = zeroed(MOST, sizeof *data);
    MPI_Comm comm = counting_communicator();
    int error = reduce_in_place(data, rank ? MOST : 3, MPI_SUM, comm);
    EXPECT(class_of_handled(error) == MPI_ERR_NOT_SAME);
    MPI_Comm_free(&comm);

    comm = counting_communicator();
    error = reduce_in_place(data, 1, rank ? MPI_SUM : MPI_MAX, comm);
    EXPECT(class_of_handled(error) == MPI_ERR_NOT_SAME);
    MPI_Comm_free(&comm);

    comm = counting_communicator();
    error = rank ? reduce_blocking(data, 1, MPI_SUM, comm) : MPI_Barrier(comm);
    EXPECT(class_of_handled(error) == MPI_ERR_NOT_SAME);

    /* The communicator stays failed, and the world goes on. */
    EXPECT(class_of_handled(reduce_blocking(data, 1, MPI_SUM, comm)) == MPI_ERR_NOT_SAME);
    MPI_Comm_free(&comm);
    warm_up(WORLD);
    free(data);
}

/* Rank 0's second call must not pair with the others' first. */
void refused_alone(int (*first_call)(int *in, int *out, MPI_Comm comm))
{
    MPI_Comm comm = counting_communicator();
    int in[4] = {0}, *out = zeroed(2 * (size_t)ranks, sizeof *out);
    class_of_handled(first_call(in, out, comm));
    int error = MPI_Allgather(in, 2, MPI_INT, out, 2, MPI_INT, comm);
    EXPECT(class_of_handled(error) == MPI_ERR_NOT_SAME);
    MPI_Comm_free(&comm);
    warm_up(WORLD);
    free(out);
}

static int send_too_much(int *in, int *out, MPI_Comm comm)
{
    return MPI_Allgather(in, rank ? 2 : 3, MPI_INT, out, 2, MPI_INT, comm);
}

static int send_negative_count(int *in, int *out, MPI_Comm comm)
{
    return MPI_Allgather(in, rank ? 2 : -1, MPI_INT, out, 2, MPI_INT, comm);
}

static int send_uncommitted(int *in, int *out, MPI_Comm comm)
{
    MPI_Datatype type;
    MPI_Type_vector(2, 1, 2, MPI_INT, &type);
    if (rank != 0)
        MPI_Type_commit(&type);
    int error = MPI_Allgather(in, 1, type, out, 2, MPI_INT, comm);
    MPI_Type_free(&type);
    return error;
}

static void too_much(void) { refused_alone(send_too_much); }
static void negative_count(void) { refused_alone(send_negative_count); }
static void uncommitted(void) { refused_alone(send_uncommitted); }

static void fatal_mismatch(void)
{
    reduce_blocking(&(double){1}, 1, rank ? MPI_SUM : MPI_MAX, WORLD);
    EXPECT(!"the default handler ends the job");
}

/* No rank waits for another, so only MPI_Finalize can find this. */
static void two_roots(void) { MPI_Bcast(&(int){rank}, 1, MPI_INT, rank, WORLD); }

/* The tests keep the job's output in this file. */
static bool job_has_said(const char *text)
{
    char line[1024];
    bool found = false;
    FILE *output = fopen("log", "r");
    EXPECT(output);
    while (!found && fgets(line, sizeof line, output))
        found = strstr(line, text);
    fclose(output);
    return found;
}

/* Rank 1 comes only when the others have complained, and then all is well. */
static void stall(void)
{
    MPI_Comm comm = counting_communicator();
    double data[] = {1, 2};
    while (rank == 1 && !job_has_said("allreduce(2 x float64, sum), has waited"))
        usleep(20000);
    EXPECT(reduce_in_place(data, 2, MPI_SUM, comm) == MPI_SUCCESS);
    EXPECT(data[0] == ranks && data[1] == 2 * ranks && handled == 0);
    MPI_Comm_free(&comm);
}

static void hear_from_others(void)
{
    for (int i = 1; i < ranks; i++)
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, MPI_STATUS_IGNORE);
}

/* Rank 1 never makes the call, but waits to hear that all the others have given up. */
static void timeout(void)
{
    MPI_Comm comm = counting_communicator();
    if (rank != 1) {
        EXPECT(class_of_handled(reduce_in_place(&(double){1}, 1, MPI_SUM, comm)) == MPI_ERR_OTHER);
        MPI_Sendrecv(NULL, 0, MPI_INT, 1, 0, NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    } else {
        hear_from_others();
        for (int i = 1; i < ranks; i++)
            MPI_Send(NULL, 0, MPI_INT, (rank + i) % ranks, 0, WORLD);
    }
    MPI_Comm_free(&comm);
    warm_up(WORLD);
}

/* The host cannot finalize without the dead rank, so the survivors just leave. */
static void survive(int error, MPI_Comm comm)
{
    EXPECT(class_of_handled(error) == MPI_ERR_OTHER);
    EXPECT(class_of_handled(MPI_Barrier(comm)) == MPI_ERR_OTHER);
    fprintf(stderr, "rank %d survived\n", rank);
    _Exit(0);
}

static void dead_peer(void)
{
    MPI_Comm comm = counting_communicator();
    if (rank == ranks - 1) {
        hear_from_others();
        raise(SIGKILL);
    }
    MPI_Send(NULL, 0, MPI_INT, ranks - 1, 0, WORLD);
    survive(reduce_in_place(&(double){1}, 1, MPI_SUM, comm), comm);
}

/* Rank 0 has not so much as derived its team. */
static void death_before_first_call(void)
{
    MPI_Comm comm = new_counting_communicator();
    if (rank == 0) {
        hear_from_others();
        raise(SIGKILL);
    }
    MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
    survive(MPI_Barrier(comm), comm);
}

/* $GPU_RUNTIME names a stand-in. To the processor, device memory is a mapping without access. */
static void late_gpu(void)
{
    int *device = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), ordinary = 1;
    EXPECT(device != MAP_FAILED && dlopen(getenv("GPU_RUNTIME"), RTLD_NOW));
    MPI_Comm comm = counting_communicator();
    int error = MPI_Allreduce(device, &ordinary, 1, MPI_INT, MPI_SUM, comm);
    EXPECT(class_of_handled(error) == MPI_ERR_BUFFER);
    EXPECT(class_of_handled(MPI_Bcast(device, 1, MPI_INT, 0, comm)) == MPI_ERR_BUFFER);
    warm_up(comm);
    MPI_Comm_free(&comm);
    munmap(device, 4096);
}

const struct scenario error_scenarios[] = {
    {"bad-arguments", bad_arguments},
    {"mismatch", mismatch},
    {"alone/too-much", too_much},
    {"alone/negative-count", negative_count},
    {"alone/uncommitted", uncommitted},
    {"fatal-mismatch", fatal_mismatch},
    {"two-roots", two_roots},
    {"stall", stall},
    {"timeout", timeout},
    {"dead-peer", dead_peer},
    {"death-before-first-call", death_before_first_call},
    {"late-gpu", late_gpu},
    {NULL, NULL},
};
