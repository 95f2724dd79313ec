/* Nonblocking and persistent collectives, among the host's own requests. */
#include "scenarios.h"

#include <pthread.h>
#include <stdbool.h>
#include <unistd.h>

/* ---- Every way to complete requests ---- */

/* A sum, a receive, nothing, a persistent broadcast, a send, and a sum that is never started. */
enum { SUM, RECEIVE, NOTHING, BROADCAST, SEND, UNSTARTED, MIXED, TAG = 5 };

struct mix {
    MPI_Request requests[MIXED];
    MPI_Status statuses[MIXED];
    int completions[MIXED];
};

static void completed(struct mix *mix, int index, const MPI_Status *status)
{
    mix->completions[index]++;
    mix->statuses[index] = *status;
}

static void all_completed(struct mix *mix)
{
    for (int i = 0; i < MIXED; i++)
        mix->completions[i] = i != NOTHING && i != UNSTARTED;
}

static void by_wait(struct mix *mix)
{
    for (int i = MIXED - 1; i >= 0; i--)
        MPI_Wait(&mix->requests[i], &mix->statuses[i]);
    all_completed(mix);
}

static void by_test(struct mix *mix)
{
    for (int i = 0; i < MIXED; i++)
        for (int done = 0; !done;)
            MPI_Test(&mix->requests[i], &done, &mix->statuses[i]);
    all_completed(mix);
}

static void by_waitall(struct mix *mix)
{
    MPI_Waitall(MIXED, mix->requests, mix->statuses);
    all_completed(mix);
}

static void by_testall(struct mix *mix)
{
    for (int done = 0; !done;) {
        EXPECT(mix->requests[SUM] != MPI_REQUEST_NULL && mix->requests[SEND] != MPI_REQUEST_NULL);
        MPI_Testall(MIXED, mix->requests, &done, mix->statuses);
    }
    all_completed(mix);
}

static void by_any(struct mix *mix, bool waits)
{
    for (int index = 0, done = 1; !done || index != MPI_UNDEFINED;) {
        MPI_Status status;
        if (waits)
            MPI_Waitany(MIXED, mix->requests, &index, &status);
        else
            MPI_Testany(MIXED, mix->requests, &index, &done, &status);
        if (done && index != MPI_UNDEFINED)
            completed(mix, index, &status);
    }
}

static void by_some(struct mix *mix, bool waits)
{
    for (int count = 0, indices[MIXED]; count != MPI_UNDEFINED;) {
        MPI_Status statuses[MIXED];
        (waits ? MPI_Waitsome : MPI_Testsome)(MIXED, mix->requests, &count, indices, statuses);
        EXPECT(count || !waits);
        for (int i = 0; i < count; i++)
            completed(mix, indices[i], &statuses[i]);
    }
}

static void by_waitany(struct mix *mix) { by_any(mix, true); }
static void by_testany(struct mix *mix) { by_any(mix, false); }
static void by_waitsome(struct mix *mix) { by_some(mix, true); }
static void by_testsome(struct mix *mix) { by_some(mix, false); }

/* MPI 4.1 has these, and the library has them under any host. They leave the requests for a wait.
 */
#if MPI_VERSION * 10 + MPI_SUBVERSION < 41
__attribute__((weak)) int MPI_Request_get_status_any(int, MPI_Request *, int *, int *,
                                                     MPI_Status *),
    MPI_Request_get_status_some(int, MPI_Request *, int *, int *, MPI_Status *),
    MPI_Request_get_status_all(int, MPI_Request *, int *, MPI_Status *);
#endif

static void by_get_status(struct mix *mix)
{
    int done = 0, index, count = 0, indices[MIXED];
    while (!done)
        MPI_Request_get_status_any(1, mix->requests, &index, &done, MPI_STATUS_IGNORE);
    EXPECT(index == SUM);
    while (count < 4) {
        MPI_Iprobe(0, 0, WORLD, &done, MPI_STATUS_IGNORE); /* MPICH rests once it has one */
        MPI_Request_get_status_some(MIXED, mix->requests, &count, indices, mix->statuses);
    }
    MPI_Request_get_status_all(MIXED, mix->requests, &done, mix->statuses);
    EXPECT(count == 4 && done && mix->requests[SUM] != MPI_REQUEST_NULL);
    by_waitall(mix);
}

static void check_mix(const struct mix *mix)
{
    for (int i = 0; i < MIXED; i++) {
        EXPECT(mix->completions[i] == (i != NOTHING && i != UNSTARTED));
        EXPECT((mix->requests[i] != MPI_REQUEST_NULL) == (i == BROADCAST || i == UNSTARTED));
    }
    int cancelled;
    MPI_Test_cancelled(&mix->statuses[SUM], &cancelled);
    EXPECT(!cancelled && mix->statuses[RECEIVE].MPI_TAG == TAG);
    EXPECT(mix->statuses[RECEIVE].MPI_SOURCE == (rank + ranks - 1) % ranks);
}

static void mixed_with_the_hosts(void)
{
    void (*const ways[])(struct mix *) = {by_wait,     by_test,     by_waitall,
                                          by_testall,  by_waitany,  by_testany,
                                          by_waitsome, by_testsome, by_get_status};
    int word, never = -1;
    MPI_Request broadcast, unstarted;
    INIT(Bcast)(&word, 1, MPI_INT, 0, WORLD, MPI_INFO_NULL, &broadcast);
    INIT(Allreduce)(&rank, &never, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &unstarted);
    for (int way = 0; way < COUNT_OF(ways); way++) {
        struct mix mix = {
            .requests = {
                [NOTHING] = MPI_REQUEST_NULL, [BROADCAST] = broadcast, [UNSTARTED] = unstarted}};
        int sum = rank + way, got = -1;
        word = rank ? -1 : way;
        MPI_Irecv(&got, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &mix.requests[RECEIVE]);
        MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD, &mix.requests[SUM]);
        MPI_Start(&mix.requests[BROADCAST]);
        MPI_Issend(&way, 1, MPI_INT, (rank + 1) % ranks, TAG, WORLD, &mix.requests[SEND]);
        ways[way](&mix);
        check_mix(&mix);
        EXPECT(sum == triangle(ranks - 1) + way * ranks && got == way && word == way &&
               never == -1);
    }
    MPI_Request_free(&broadcast);
    MPI_Request_free(&unstarted);
}

/* ---- Persistent requests ---- */

static void inactive_request(void)
{
    int mine = rank + 1, done, index;
    for (int round = 0; round < 2; round++) {
        int sum = -1;
        MPI_Request request;
        INIT(Allreduce)(&mine, &sum, 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &request);
        for (int again = 0; again < 2; again++) {
            sum = -1;
            wait_for(&request);
            EXPECT(!MPI_Test(&request, &done, MPI_STATUS_IGNORE) && done);
            EXPECT(!MPI_Waitany(1, &request, &index, MPI_STATUS_IGNORE) && index == MPI_UNDEFINED);
            EXPECT(!MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE) && done && sum == -1);
            MPI_Start(&request);
            for (done = 0; !done;)
                MPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
            EXPECT(sum == triangle(ranks));
            wait_for(&request);
        }
        MPI_Request_free(&request);
        EXPECT(request == MPI_REQUEST_NULL);
    }
}

/* The sums look alike, so matching them by their order would give wrong data and no error. */
static void start_order(void)
{
    int small = rank + 1, large = 100 * small, got[3], echo;
    MPI_Request requests[5], rotated[5];
    INIT(Allreduce)(&small, &got[0], 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[0]);
    INIT(Allreduce)(&large, &got[1], 1, MPI_INT, MPI_SUM, WORLD, MPI_INFO_NULL, &requests[1]);
    INIT(Bcast)(&got[2], 1, MPI_INT, 0, WORLD, MPI_INFO_NULL, &requests[2]);
    MPI_Recv_init(&echo, 1, MPI_INT, rank, 0, WORLD, &requests[3]);
    MPI_Send_init(&large, 1, MPI_INT, rank, 0, WORLD, &requests[4]);
    for (int k = 0; k < 10; k++) {
        got[0] = got[1] = echo = -1;
        got[2] = rank ? -1 : k;
        for (int i = 0; i < 5; i++)
            rotated[i] = requests[(i + rank + k) % 5];
        for (int i = 0; k % 2 && i < 5; i++)
            MPI_Start(&rotated[i]);
        if (k % 2 == 0)
            MPI_Startall(5, rotated);
        MPI_Waitall(5, rotated, MPI_STATUSES_IGNORE);
        for (int i = 0; i < 5; i++)
            requests[(i + rank + k) % 5] = rotated[i];
        EXPECT(got[0] == triangle(ranks) && got[1] == 100 * got[0] && got[2] == k && echo == large);
    }
    for (int i = 0; i < 5; i++)
        MPI_Request_free(&requests[i]);
}

/* ---- Progress ---- */

/* Rank 0 blocks in the host on what its peers do only when the sum is complete, and the sum is too
 * long to finish without it. */
static void moves_while_blocked(void)
{
    enum { COUNT = 600000, WAYS = 4 };
    int *data = zeroed(COUNT, sizeof *data);
    for (int way = 0; way < WAYS; way++) {
        MPI_Request sum, message = MPI_REQUEST_NULL;
        data[COUNT - 1] = rank + 1;
        MPI_Iallreduce(MPI_IN_PLACE, data, COUNT, MPI_INT, MPI_SUM, WORLD, &sum);
        if (rank != 0)
            wait_for(&sum);
        if (rank == 1 && way < 3)
            MPI_Send(NULL, 0, MPI_INT, 0, 0, WORLD);
        if (rank == 0 && way == 1)
            MPI_Probe(1, 0, WORLD, MPI_STATUS_IGNORE);
        if (rank == 0 && way < 2)
            MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
        if (rank == 0 && way == 2)
            MPI_Irecv(NULL, 0, MPI_INT, 1, 0, WORLD, &message);
        if (way == 3)
            MPI_Comm_free(&(MPI_Comm){copy_of_world()});
        wait_for(&message);
        wait_for(&sum);
        EXPECT(data[COUNT - 1] == triangle(ranks));
    }
    free(data);
}

/* Rank 0 stays out of MPI until its peer has the sum. */
static void moves_while_computing(void)
{
    enum { COUNT = 6000000 };
    int *data = zeroed(COUNT, sizeof *data);
    MPI_Request sum;
    data[COUNT - 1] = rank + 1;
    MPI_Iallreduce(MPI_IN_PLACE, data, COUNT, MPI_INT, MPI_SUM, WORLD, &sum);
    while (rank == 0 && unlink("summed") != 0)
        usleep(1000);
    wait_for(&sum);
    EXPECT(data[COUNT - 1] == triangle(ranks) && (rank != 1 || !fclose(fopen("summed", "w"))));
    free(data);
}

/* The usual way to end a sparse exchange: the barrier completes only if polling moves the sends. */
static void polling_moves_messages(void)
{
    MPI_Request message = MPI_REQUEST_NULL, barrier;
    if (rank == 0)
        MPI_Irecv(NULL, 0, MPI_INT, 1, 0, WORLD, &message);
    if (rank == 1)
        MPI_Ssend(NULL, 0, MPI_INT, 0, 0, WORLD);
    MPI_Ibarrier(WORLD, &barrier);
    for (int done = 0; !done;)
        MPI_Test(&barrier, &done, MPI_STATUS_IGNORE);
    wait_for(&message);
}

static void pending_calls(void)
{
    enum { CALLS = 70000, AT_ONCE = 3000 };
    int first = rank + 1, *sums = zeroed(AT_ONCE, sizeof *sums);
    MPI_Request unwaited, *requests = zeroed(AT_ONCE, sizeof(MPI_Request));
    MPI_Iallreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_SUM, WORLD, &unwaited);
    for (int i = 0; i < CALLS; i += 2) {
        int sum = i + 1;
        EXPECT(sum_over(WORLD, i) == ranks * i);
        MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD, requests);
        wait_for(requests);
        EXPECT(sum == ranks * (i + 1));
    }
    wait_for(&unwaited);
    EXPECT(first == triangle(ranks));
    for (int i = 0; i < AT_ONCE; i++) {
        sums[i] = i + rank;
        MPI_Iallreduce(MPI_IN_PLACE, &sums[i], 1, MPI_INT, MPI_SUM, WORLD, &requests[i]);
    }
    for (int i = AT_ONCE - 1; i >= 0; i--) {
        wait_for(&requests[i]);
        EXPECT(sums[i] == ranks * i + triangle(ranks - 1));
    }
    free(requests);
    free(sums);
}

/* ---- Handles freed early ---- */

static void freed_communicator(void)
{
    enum { COUNT = 40009 };
    int *data = zeroed(COUNT, sizeof *data);
    MPI_Request request;
    MPI_Comm comm = copy_of_world();
    warm_up(comm);
    for (int i = 0; i < COUNT; i++)
        data[i] = i + rank;
    MPI_Iallreduce(MPI_IN_PLACE, data, COUNT, MPI_INT, MPI_SUM, comm, &request);
    MPI_Comm_free(&comm);
    comm = copy_of_world();
    warm_up(comm);
    wait_for(&request);
    for (int i = 0; i < COUNT; i++)
        EXPECT(data[i] == ranks * i + triangle(ranks - 1));
    MPI_Comm_free(&comm);
    free(data);
}

/* On every other int, it appends the right operand's digits to the left one's. */
static void append(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < 2 * *count; i += 2) {
        int *digits = (int *)right + i, shifted = ((int *)left)[i];
        for (int rest = *digits; rest; rest /= 10)
            shifted *= 10;
        *digits += shifted;
    }
}

static void freed_type_and_op(void)
{
    int in[4] = {rank + 1, 0, 1, 0}, out[4] = {0, -1, 0, -1}, digits = 0, ones = 0;
    MPI_Datatype spaced;
    MPI_Request request;
    MPI_Op op;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
    MPI_Type_commit(&spaced);
    MPI_Op_create(append, 0, &op);
    MPI_Iallreduce(in, out, 2, spaced, op, WORLD, &request);
    MPI_Type_free(&spaced);
    MPI_Op_free(&op);
    EXPECT(spaced == MPI_DATATYPE_NULL && op == MPI_OP_NULL);
    wait_for(&request);
    for (int r = 0; r < ranks; r++) {
        digits = 10 * digits + r + 1;
        ones = 10 * ones + 1;
    }
    EXPECT(out[0] == digits && out[1] == -1 && out[2] == ones && out[3] == -1);
}

static pthread_t program_thread;

static void add_on_program_thread(void *left, void *right, int *count, MPI_Datatype *type)
{
    int level;
    (void)count, (void)type;
    MPI_Query_thread(&level);
    EXPECT(level == MPI_THREAD_MULTIPLE || pthread_equal(pthread_self(), program_thread));
    *(int *)right += *(int *)left;
}

/* Rank 0 waits for long enough that a thread of Strata's would take over. */
static void user_op_behind_a_request(void)
{
    MPI_Op op;
    program_thread = pthread_self();
    MPI_Op_create(add_on_program_thread, 1, &op);
    for (int round = 0; round < 10; round++) {
        MPI_Request request;
        int sum = 1;
        if (rank != 0)
            usleep(5000);
        MPI_Ibarrier(WORLD, &request);
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, op, WORLD);
        wait_for(&request);
        EXPECT(sum == ranks);
    }
    MPI_Op_free(&op);
}

/* The standard forbids freeing a running collective, but MPICH allows it. The inactive request is
 * left for MPI_Finalize. */
static void left_behind(void)
{
    static int sum;
    MPI_Request request;
    sum = 1;
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, WORLD, &request);
    MPI_Request_free(&request);
    MPI_Barrier(WORLD);
    EXPECT(sum == ranks);
    INIT(Barrier)(copy_of_world(), MPI_INFO_NULL, &request);
    MPI_Start(&request);
    wait_for(&request);
}

/* ---- Errors ---- */

static void expect_class(int error, int expected)
{
    MPI_Error_class(error, &error);
    EXPECT(error == expected);
}

static void misuse(void)
{
    MPI_Comm comm = copy_of_world();
    MPI_Request request;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    INIT(Barrier)(comm, MPI_INFO_NULL, &request);
    MPI_Start(&request);
    expect_class(MPI_Start(&request), MPI_ERR_REQUEST);
    expect_class(MPI_Cancel(&request), MPI_ERR_REQUEST);
    wait_for(&request);
    MPI_Request_free(&request);
    MPI_Comm_free(&comm);
}

static void error_in_status(void)
{
    MPI_Comm comm = copy_of_world();
    MPI_Request requests[2];
    MPI_Status statuses[2] = {{.MPI_ERROR = -1}, {.MPI_ERROR = -1}};
    int good = 1, bad = 1;
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Iallreduce(MPI_IN_PLACE, &good, 1, MPI_INT, MPI_SUM, WORLD, &requests[0]);
    MPI_Iallreduce(MPI_IN_PLACE, &bad, 1, MPI_INT, rank ? MPI_SUM : MPI_MAX, comm, &requests[1]);
    expect_class(MPI_Waitall(2, requests, statuses), MPI_ERR_IN_STATUS);
    expect_class(statuses[1].MPI_ERROR, MPI_ERR_NOT_SAME);
    EXPECT(statuses[0].MPI_ERROR == MPI_SUCCESS && good == ranks);
    EXPECT(requests[0] == MPI_REQUEST_NULL && requests[1] == MPI_REQUEST_NULL);
    MPI_Comm_free(&comm);
}

static int reduce_nonblocking(double *data, int count, MPI_Op op, MPI_Comm comm)
{
    MPI_Request request;
    int error = MPI_Iallreduce(MPI_IN_PLACE, data, count, MPI_DOUBLE, op, comm, &request);
    return error ? error : MPI_Wait(&request, MPI_STATUS_IGNORE);
}

/* It chooses the calling form of the scenarios that follow it. */
static void nonblocking(void) { reduce_in_place = reduce_nonblocking; }

/* ---- Threads ---- */

static void *sum_in_thread(void *parent)
{
    for (int i = 0; i < 20; i++) {
        MPI_Comm comm;
        MPI_Request requests[2];
        int sums[2] = {rank, i};
        MPI_Comm_dup(*(MPI_Comm *)parent, &comm);
        MPI_Iallreduce(MPI_IN_PLACE, &sums[0], 1, MPI_INT, MPI_SUM, comm, &requests[0]);
        INIT(Allreduce)
        (MPI_IN_PLACE, &sums[1], 1, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL, &requests[1]);
        MPI_Start(&requests[1]);
        warm_up(comm);
        MPI_Comm_free(&comm);
        MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
        MPI_Request_free(&requests[1]);
        EXPECT(sums[0] == triangle(ranks - 1) && sums[1] == i * ranks);
    }
    return NULL;
}

static void threads(void)
{
    pthread_t ids[3];
    MPI_Comm parents[COUNT_OF(ids)];
    for (int i = 0; i < COUNT_OF(ids); i++)
        parents[i] = copy_of_world();
    for (int i = 0; i < COUNT_OF(ids); i++)
        EXPECT(pthread_create(&ids[i], NULL, sum_in_thread, &parents[i]) == 0);
    for (int i = 0; i < COUNT_OF(ids); i++) {
        EXPECT(pthread_join(ids[i], NULL) == 0);
        MPI_Comm_free(&parents[i]);
    }
}

const struct scenario request_scenarios[] = {
    {"requests/mixed", mixed_with_the_hosts},
    {"requests/inactive", inactive_request},
    {"requests/start-order", start_order},
    {"requests/blocked", moves_while_blocked},
    {"while-computing", moves_while_computing},
    {"requests/polling", polling_moves_messages},
    {"requests/freed-communicator", freed_communicator},
    {"requests/freed-type-and-op", freed_type_and_op},
    {"requests/user-op", user_op_behind_a_request},
    {"requests/left-behind", left_behind},
    {"pending", pending_calls},
    {"bad-requests/misuse", misuse},
    {"bad-requests/in-status", error_in_status},
    {"nonblocking", nonblocking},
    {"threaded-requests", threads},
    {NULL, NULL},
};
