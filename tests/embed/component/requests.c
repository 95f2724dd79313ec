/* Scenarios for what only the coll component sees: requests, and Open MPI's own calls. */
#include "scenario.h"

#include <mpi-ext.h>
#include <pthread.h>

static int triangle(int n) { return n * (n + 1) / 2; }

static MPI_Comm new_comm(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    return comm;
}

static void wait_for(MPI_Request *request)
{
    EXPECT(MPI_Wait(request, MPI_STATUS_IGNORE) == MPI_SUCCESS);
}

static void persistent_gather(void)
{
    int mine = -1;
    int *all = zeroed(ranks, sizeof *all);
    MPI_Request request;
    MPIX_Gather_init(&mine, 1, MPI_INT, all, 1, MPI_INT, 0, WORLD, MPI_INFO_NULL, &request);
    wait_for(&request); /* legal while it is inactive */
    for (int k = 0; k < 50; k++) {
        mine = 100 * k + rank;
        MPI_Start(&request);
        wait_for(&request);
        for (int r = 0; rank == 0 && r < ranks; r++)
            EXPECT(all[r] == 100 * k + r);
    }
    MPI_Request_free(&request);
    free(all);
}

/* The requests look alike, so matching them by their order would give wrong data and no error. */
static void persistent_in_any_order(void)
{
    enum { REQUESTS = 4 };
    int in[REQUESTS], out[REQUESTS];
    MPI_Request requests[REQUESTS];
    for (int i = 0; i < REQUESTS; i++) {
        MPIX_Scan_init(&in[i], &out[i], 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL,
                       &requests[(i + rank) % REQUESTS]);
    }
    for (int round = 0; round < 5; round++) {
        for (int i = 0; i < REQUESTS; i++)
            in[i] = 100 * i + round;
        MPI_Startall(REQUESTS, requests);
        warm_up(WORLD);
        MPI_Waitall(REQUESTS, requests, MPI_STATUSES_IGNORE);
        for (int i = 0; i < REQUESTS; i++)
            EXPECT(out[i] == in[i] * (rank + 1));
    }
    for (int i = 0; i < REQUESTS; i++)
        MPI_Request_free(&requests[i]);
}

static void many_outstanding(void)
{
    enum { CALLS = 300 };
    MPI_Comm comms[] = {WORLD, new_comm()};
    MPI_Request requests[CALLS];
    int values[CALLS];
    for (int i = 0; i < CALLS; i++) {
        values[i] = rank == i % ranks ? i : -1;
        MPI_Ibcast(&values[i], 1, MPI_INT, i % ranks, comms[i % 2], &requests[i]);
    }
    for (int n = 0; n < CALLS; n++) {
        int i = rank % 2 ? n : CALLS - 1 - n;
        wait_for(&requests[i]);
        EXPECT(values[i] == i);
    }
    MPI_Comm_free(&comms[1]);
}

/* Rank 1 posts nothing until rank 0 has posted all. */
static void posting_never_waits(void)
{
    enum { CALLS = 20 };
    MPI_Comm comm = new_comm();
    MPI_Request requests[CALLS];
    double sums[CALLS];
    if (rank == 1)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    for (int i = 0; i < CALLS; i++) {
        sums[i] = i + rank + 1;
        MPI_Iallreduce(MPI_IN_PLACE, &sums[i], 1, MPI_DOUBLE, MPI_SUM, comm, &requests[i]);
    }
    if (rank == 0)
        MPI_Ssend(NULL, 0, MPI_INT, 1, 0, WORLD);
    warm_up(comm);
    MPI_Waitall(CALLS, requests, MPI_STATUSES_IGNORE);
    for (int i = 0; i < CALLS; i++)
        EXPECT(sums[i] == i * ranks + triangle(ranks));
    MPI_Comm_free(&comm);
}

static void handles_freed_early(void)
{
    MPI_Comm comm = new_comm();
    MPI_Datatype strided;
    MPI_Type_vector(2, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    int data[2][3] = {{rank, rank, rank}, {rank, rank, rank}};
    MPI_Request requests[2];
    MPIX_Bcast_init(data[0], 1, strided, 1, comm, MPI_INFO_NULL, &requests[0]);
    MPI_Ibcast(data[1], 1, strided, 1, comm, &requests[1]);
    MPI_Type_free(&strided);
    MPI_Comm_free(&comm);
    MPI_Start(&requests[0]);
    for (int i = 0; i < 2; i++) {
        wait_for(&requests[i]);
        EXPECT(data[i][0] == 1 && data[i][1] == rank && data[i][2] == 1);
    }
    MPI_Request_free(&requests[0]);
}

static void add_first_and_third(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)count, (void)type;
    for (int i = 0; i < 3; i += 2)
        ((int *)right)[i] += ((int *)left)[i];
}

/* Rank 0 has freed both before any other operand exists. */
static void op_freed_early(void)
{
    MPI_Datatype strided;
    MPI_Op add;
    MPI_Request requests[2];
    int data[2][3] = {{1, rank, 2}, {3, rank, 4}};
    MPI_Type_vector(2, 1, 2, MPI_INT, &strided);
    MPI_Type_commit(&strided);
    MPI_Op_create(add_first_and_third, 1, &add);
    MPIX_Allreduce_init(MPI_IN_PLACE, data[0], 1, strided, add, WORLD, MPI_INFO_NULL, &requests[0]);
    if (rank == 1)
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
    MPI_Iallreduce(MPI_IN_PLACE, data[1], 1, strided, add, WORLD, &requests[1]);
    MPI_Type_free(&strided);
    MPI_Op_free(&add);
    if (rank == 0)
        MPI_Send(NULL, 0, MPI_INT, 1, 0, WORLD);
    MPI_Start(&requests[0]);
    for (int i = 0; i < 2; i++) {
        wait_for(&requests[i]);
        EXPECT(data[i][0] == (2 * i + 1) * ranks && data[i][1] == rank);
        EXPECT(data[i][2] == (2 * i + 2) * ranks);
    }
    MPI_Request_free(&requests[0]);
}

/* Open MPI drops a call with a count of 0 before any component sees it. */
static void nothing_in_two_ways(void)
{
    MPI_Datatype empty;
    MPI_Type_contiguous(0, MPI_INT, &empty);
    MPI_Type_commit(&empty);
    MPI_Datatype type = rank % 2 ? empty : MPI_INT;
    int count = rank % 2, in = 0, out = 0;
    int *counts = zeroed(ranks, sizeof *counts);
    for (int r = 0; r < ranks; r++)
        counts[r] = count;
    for (int root = 0; root < 2; root++) {
        MPI_Request request;
        MPI_Bcast(&in, count, type, root, WORLD);
        MPI_Ibcast(&in, count, type, root, WORLD, &request);
        wait_for(&request);
        MPI_Gather(&in, count, type, &out, count, type, root, WORLD);
        MPI_Scatter(&in, count, type, &out, count, type, root, WORLD);
        MPI_Allgather(&in, count, type, &out, count, type, WORLD);
        MPI_Allgatherv(&in, count, type, &out, counts, counts, type, WORLD);
        MPI_Alltoall(&in, count, type, &out, count, type, WORLD);
        warm_up(WORLD);
    }
    free(counts);
    MPI_Type_free(&empty);
}

/* Only the even ranks give MPI_Comm_idup time to start before the program's own calls. */
static void idup_among_collectives(void)
{
    for (int round = 0; round < 5; round++) {
        MPI_Comm comm;
        MPI_Request requests[2];
        MPI_Comm_idup(WORLD, &comm, &requests[0]);
        for (int i = 0, done; rank % 2 == 0 && i < 10; i++)
            MPI_Test(&requests[0], &done, MPI_STATUS_IGNORE);
        int largest = 1000 + rank;
        MPI_Iallreduce(MPI_IN_PLACE, &largest, 1, MPI_INT, MPI_MAX, WORLD, &requests[1]);
        warm_up(WORLD);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        EXPECT(largest == 999 + ranks);
        warm_up(comm);
        MPI_Comm_free(&comm);
    }
}

enum { THREADS = 4 };
static MPI_Comm thread_comms[THREADS];

static void *sum_in_thread(void *argument)
{
    MPI_Comm *comm = argument;
    int thread = (int)(comm - thread_comms);
    for (int i = 0; i < 30; i++) {
        int sum = 10 * thread + rank;
        MPI_Request request;
        MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, *comm, &request);
        warm_up(*comm);
        wait_for(&request);
        EXPECT(sum == 10 * thread * ranks + triangle(ranks - 1));
    }
    return NULL;
}

static void threads(void)
{
    pthread_t running[THREADS];
    for (int t = 0; t < THREADS; t++)
        thread_comms[t] = new_comm();
    for (int t = 0; t < THREADS; t++)
        EXPECT(pthread_create(&running[t], NULL, sum_in_thread, &thread_comms[t]) == 0);
    for (int t = 0; t < THREADS; t++) {
        pthread_join(running[t], NULL);
        MPI_Comm_free(&thread_comms[t]);
    }
}

/* Under STRATA_REPRODUCIBLE, each form gives the world's bits as a communicator's first call. */
static void same_bits(void)
{
    enum { COUNT = 64 };
    double in[COUNT], expected[COUNT], got[3][COUNT];
    for (int i = 0; i < COUNT; i++)
        in[i] = (rank % 2 ? -1e8 : 1e8) / (i + 3) + 1.0 / (rank + i + 1);
    MPI_Allreduce(in, expected, COUNT, MPI_DOUBLE, MPI_SUM, WORLD);

    MPI_Comm comms[] = {new_comm(), new_comm(), new_comm()};
    MPI_Request requests[2];
    MPI_Iallreduce(in, got[0], COUNT, MPI_DOUBLE, MPI_SUM, comms[0], &requests[0]);
    MPI_Allreduce(in, got[1], COUNT, MPI_DOUBLE, MPI_SUM, comms[1]);
    MPIX_Allreduce_init(in, got[2], COUNT, MPI_DOUBLE, MPI_SUM, comms[2], MPI_INFO_NULL,
                        &requests[1]);
    MPI_Start(&requests[1]);
    MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
    MPI_Request_free(&requests[1]);
    for (int form = 0; form < 3; form++) {
        for (int i = 0; i < COUNT; i++)
            EXPECT(got[form][i] == expected[i]);
        MPI_Comm_free(&comms[form]);
    }
}

static int reduce_nonblocking(double *data, int count, MPI_Op op, MPI_Comm comm)
{
    MPI_Request request;
    int error = MPI_Iallreduce(MPI_IN_PLACE, data, count, MPI_DOUBLE, op, comm, &request);
    return error ? error : MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static int reduce_persistent(double *data, int count, MPI_Op op, MPI_Comm comm)
{
    MPI_Request request;
    int error = MPIX_Allreduce_init(MPI_IN_PLACE, data, count, MPI_DOUBLE, op, comm, MPI_INFO_NULL,
                                    &request);
    if (error)
        return error;
    MPI_Start(&request);
    error = MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (request != MPI_REQUEST_NULL) /* Open MPI frees one that has failed */
        MPI_Request_free(&request);
    return error;
}

static int post_too_much(int *in, int *out, MPI_Comm comm)
{
    MPI_Request request;
    int error = MPI_Iallgather(in, rank ? 2 : 3, MPI_INT, out, 2, MPI_INT, comm, &request);
    return error ? error : MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* Rank 0 makes no request, and the others learn that when they start theirs. */
static void prepare_too_much(void)
{
    MPI_Comm comm;
    MPI_Request request;
    int in[3] = {0}, *out = zeroed(2 * (size_t)ranks, sizeof *out);
    MPI_Comm_dup(WORLD, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    int error = MPIX_Allgather_init(in, rank ? 2 : 3, MPI_INT, out, 2, MPI_INT, comm, MPI_INFO_NULL,
                                    &request);
    EXPECT(!error == (rank != 0));
    EXPECT(error || MPI_Start(&request) || MPI_Wait(&request, MPI_STATUS_IGNORE));
    MPIX_Barrier_init(comm, MPI_INFO_NULL, &request);
    EXPECT(!MPI_Start(&request) && !MPI_Wait(&request, MPI_STATUS_IGNORE));
    MPI_Request_free(&request);
    MPI_Comm_free(&comm);
    free(out);
}

static void requests_refused_alone(void)
{
    refused_alone(post_too_much);
    prepare_too_much();
}

/* These choose the calling form of the scenarios that follow them. */
static void nonblocking(void) { reduce_in_place = reduce_nonblocking; }
static void persistent(void) { reduce_in_place = reduce_persistent; }

/* The next three have Open MPI make collective calls of its own, some with its own datatypes. */
static void gathers_between_halves(void)
{
    MPI_Comm half, inter;
    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &inter);
    int others = (ranks + rank % 2) / 2;
    int *got = zeroed(3 * (size_t)others, sizeof *got), *ones = got + others,
        *places = ones + others;
    for (int i = 0; i < others; i++) {
        ones[i] = 1;
        places[i] = i;
    }
    for (int round = 0; round < 12; round++) {
        int mine = 100 * round + rank;
        if (round % 2)
            MPI_Allgather(&mine, 1, MPI_INT, got, 1, MPI_INT, inter);
        else
            MPI_Allgatherv(&mine, 1, MPI_INT, got, ones, places, MPI_INT, inter);
        for (int i = 0; i < others; i++)
            EXPECT(got[i] == 100 * round + 2 * i + 1 - rank % 2);
    }
    free(got);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

static void interleaved_file(void)
{
    enum { COUNT = 100 };
    MPI_File file;
    MPI_Datatype column;
    int data[COUNT];
    EXPECT(MPI_File_open(WORLD, "file", MPI_MODE_CREATE | MPI_MODE_RDWR | MPI_MODE_DELETE_ON_CLOSE,
                         MPI_INFO_NULL, &file) == MPI_SUCCESS);
    MPI_Type_create_resized(MPI_INT, 0, ranks * (MPI_Aint)sizeof(int), &column);
    MPI_Type_commit(&column);
    MPI_File_set_view(file, rank * (MPI_Offset)sizeof(int), MPI_INT, column, "native",
                      MPI_INFO_NULL);
    for (int i = 0; i < COUNT; i++)
        data[i] = i * ranks + rank;
    EXPECT(MPI_File_write_all(file, data, COUNT, MPI_INT, MPI_STATUS_IGNORE) == MPI_SUCCESS);
    MPI_File_sync(file);
    MPI_Barrier(WORLD);
    MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL);
    MPI_File_read_at_all(file, rank, data, COUNT, MPI_INT, MPI_STATUS_IGNORE);
    for (int i = 0; i < COUNT; i++)
        EXPECT(data[i] == rank + i);
    MPI_File_close(&file);
    MPI_Type_free(&column);
}

static void window_on_ring(void)
{
    MPI_Comm ring;
    MPI_Win window;
    int next = (rank + 1) % ranks, one = 1, *mine;
    MPI_Dist_graph_create(WORLD, 1, &rank, &one, &next, &one, MPI_INFO_NULL, 0, &ring);
    MPI_Win_allocate(sizeof(int), sizeof(int), MPI_INFO_NULL, ring, &mine, &window);
    for (int round = 0; round < 8; round++) {
        int value = 100 * round + next;
        MPI_Win_fence(0, window);
        MPI_Put(&value, 1, MPI_INT, next, 0, 1, MPI_INT, window);
        MPI_Win_fence(0, window);
        EXPECT(*mine == 100 * round + rank);
    }
    MPI_Win_free(&window);
    MPI_Comm_free(&ring);
}

/* MPI_Finalize has to free these. */
static void leftovers(void)
{
    MPI_Request request;
    MPIX_Barrier_init(new_comm(), MPI_INFO_NULL, &request);
    MPI_Start(&request);
    wait_for(&request);
}

const struct scenario request_scenarios[] = {
    {"requests/persistent", persistent_gather},
    {"requests/any-order", persistent_in_any_order},
    {"requests/outstanding", many_outstanding},
    {"requests/handles", handles_freed_early},
    {"requests/op", op_freed_early},
    {"requests/empty", nothing_in_two_ways},
    {"requests/idup", idup_among_collectives},
    {"requests/leftovers", leftovers},
    {"internal/intercommunicator", gathers_between_halves},
    {"internal/file", interleaved_file},
    {"internal/window", window_on_ring},
    {"posting", posting_never_waits},
    {"threaded-requests", threads},
    {"same-bits", same_bits},
    {"requests-alone", requests_refused_alone},
    {"nonblocking", nonblocking},
    {"persistent", persistent},
    {NULL, NULL},
};
