/* Scenarios about the life of communicators and their teams. */
#include "scenario.h"

#include <pthread.h>
#include <string.h>

static void sums(void) { warm_up(WORLD); }

/* Each new communicator tends to get the last one's handle, with other members or another order. */
static void reused_handle(void)
{
    for (int round = 0; round < 6; round++) {
        MPI_Comm comm;
        MPI_Comm_split(WORLD, round % 3 == 2 && rank % 2, round % 2 ? -rank : rank, &comm);
        warm_up(comm);
        /* Fortran bindings free communicators without passing through MPI_Comm_free. */
        (round < 3 ? MPI_Comm_free : PMPI_Comm_free)(&comm);
    }
}

/* Rank 0 is done with the communicator before rank 1 has made any call on it. */
static void root_goes_ahead(void)
{
    for (int round = 0; round < 3; round++) {
        MPI_Comm comm;
        int value = rank ? -1 : round;
        MPI_Comm_split(WORLD, 0, rank, &comm);
        if (rank == 1)
            MPI_Recv(NULL, 0, MPI_INT, 0, 0, WORLD, MPI_STATUS_IGNORE);
        MPI_Bcast(&value, 1, MPI_INT, 0, comm);
        EXPECT(value == round);
        if (rank == 0)
            MPI_Ssend(NULL, 0, MPI_INT, 1, 0, WORLD);
        MPI_Comm_free(&comm);
    }
}

/* Ranks reach their first calls on two like communicators in opposite orders. */
static void first_calls_in_any_order(void)
{
    MPI_Comm comms[2];
    MPI_Request requests[2];
    int sums[] = {1, 100};
    for (int i = 0; i < 2; i++)
        MPI_Comm_dup(WORLD, &comms[i]);
    for (int n = 0, i = rank % 2; n < 2; n++, i = !i)
        MPI_Iallreduce(MPI_IN_PLACE, &sums[i], 1, MPI_INT, MPI_SUM, comms[i], &requests[i]);
    for (int i = 0; i < 2; i++) {
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        MPI_Comm_free(&comms[i]);
    }
    EXPECT(sums[0] == ranks && sums[1] == 100 * ranks);
}

/* Shared pages count in equal parts for those who map them. */
static long kibibytes_in_use(void)
{
    char line[256];
    long kibibytes = -1;
    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    EXPECT(file);
    while (fgets(line, sizeof line, file))
        if (strncmp(line, "Pss:", 4) == 0)
            kibibytes = strtol(line + 4, NULL, 10);
    fclose(file);
    EXPECT(kibibytes > 0);
    return kibibytes;
}

static void memory_of_many(void)
{
    static MPI_Comm comms[2000];
    static double in[256], out[256];
    for (int i = 0; i < COUNT_OF(comms); i++)
        MPI_Comm_dup(WORLD, &comms[i]);
    long before = kibibytes_in_use();
    for (int i = 0; i < COUNT_OF(comms); i++)
        for (int call = 0; call < 20; call++) {
            in[255] = i + call;
            MPI_Allreduce(in, out, 256, MPI_DOUBLE, MPI_SUM, comms[i]);
            EXPECT(out[255] == ranks * in[255]);
        }
    long each = (kibibytes_in_use() - before) / COUNT_OF(comms);
    fprintf(stderr, "a communicator takes %ld KiB\n", each);
    EXPECT(each <= 32);
    for (int i = 0; i < COUNT_OF(comms); i++)
        MPI_Comm_free(&comms[i]);
}

/* More than the cache has slots for. Half are left for MPI_Finalize. */
static void many(void)
{
    MPI_Comm comms[300];
    for (int i = 0; i < COUNT_OF(comms); i++)
        MPI_Comm_split(WORLD, 0, i % 2 ? -rank : rank, &comms[i]);
    for (int round = 0; round < 2; round++)
        for (int i = 0; i < COUNT_OF(comms); i++)
            warm_up(comms[i]);
    for (int i = 0; i < COUNT_OF(comms) / 2; i++)
        MPI_Comm_free(&comms[i]);
}

static int callbacks_run;

static int call_from_callback(MPI_Comm comm, int key, void *value, void *extra)
{
    (void)key, (void)value, (void)extra;
    warm_up(comm);
    warm_up(WORLD);
    callbacks_run++;
    return MPI_SUCCESS;
}

static void add_callback(MPI_Comm comm)
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, call_from_callback, &key, NULL);
    MPI_Comm_set_attr(comm, key, NULL);
    MPI_Comm_free_keyval(&key);
}

/* The callback is older than the team on some ranks and younger on the others. */
static void calls_while_freeing(void)
{
    int before = callbacks_run;
    MPI_Comm comm;
    MPI_Comm_dup(WORLD, &comm);
    if (rank % 2)
        add_callback(comm);
    warm_up(comm);
    if (rank % 2 == 0)
        add_callback(comm);
    MPI_Comm_free(&comm);
    EXPECT(callbacks_run == before + 1);
    reused_handle();
}

static int last_words(MPI_Comm comm, int key, void *value, void *extra)
{
    call_from_callback(comm, key, value, extra);
    if (rank == 0)
        fprintf(stderr, "called from MPI_Finalize\n");
    return MPI_SUCCESS;
}

static void calls_while_finalizing(void)
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, last_words, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
    MPI_Comm_free_keyval(&key);
}

static void intercommunicator(void)
{
    MPI_Comm half, inter, merged;
    int one = 1, others = 0, remote_size;
    MPI_Comm_split(WORLD, rank % 2, 0, &half);
    MPI_Intercomm_create(half, 0, WORLD, rank % 2 == 0, 0, &inter);
    MPI_Comm_remote_size(inter, &remote_size);
    for (int i = 0; i < 7; i++) {
        MPI_Allreduce(&one, &others, 1, MPI_INT, MPI_SUM, inter);
        EXPECT(others == remote_size);
    }
    MPI_Intercomm_merge(inter, rank % 2, &merged);
    warm_up(merged);
    MPI_Comm_free(&merged);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

static void join_other_job(MPI_Comm other, int high)
{
    MPI_Comm merged;
    MPI_Intercomm_merge(other, high, &merged);
    warm_up(merged);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&other);
}

/* The child job runs without Strata. */
static void spawn(void)
{
    char program[4096] = "", unset[] = "-uLD_PRELOAD", name[] = "spawned";
    MPI_Comm child;
    EXPECT(realpath("/proc/self/exe", program));
    MPI_Comm_spawn("env", (char *[]){unset, program, name, NULL}, 1, MPI_INFO_NULL, 0, WORLD,
                   &child, MPI_ERRCODES_IGNORE);
    join_other_job(child, 0);
}

static void spawned(void)
{
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    join_other_job(parent, 1);
}

static void *use_own_communicators(void *parent)
{
    for (int round = 0; round < 4; round++) {
        MPI_Comm comm;
        MPI_Comm_split(*(MPI_Comm *)parent, 0, round % 2 ? -rank : rank, &comm);
        for (int i = 0; i < 5; i++)
            warm_up(comm);
        MPI_Comm_free(&comm);
    }
    return NULL;
}

static void threads(void)
{
    pthread_t ids[4];
    MPI_Comm parents[COUNT_OF(ids)];
    for (int i = 0; i < COUNT_OF(ids); i++)
        MPI_Comm_dup(WORLD, &parents[i]);
    for (int i = 0; i < COUNT_OF(ids); i++)
        EXPECT(pthread_create(&ids[i], NULL, use_own_communicators, &parents[i]) == 0);
    warm_up(WORLD);
    for (int i = 0; i < COUNT_OF(ids); i++) {
        EXPECT(pthread_join(ids[i], NULL) == 0);
        MPI_Comm_free(&parents[i]);
    }
}

/* A new communicator's first sum has the world's bits. They are printed, to compare layouts. */
static void reproducible(void)
{
    const double values[] = {1e16, 1, -1e16, 1, 0.1};
    double mine[5], first[5], later[5];
    MPI_Comm comm;
    for (int i = 0; i < 5; i++)
        mine[i] = values[(rank + i) % 5];
    MPI_Comm_dup(WORLD, &comm);
    MPI_Allreduce(mine, first, 5, MPI_DOUBLE, MPI_SUM, comm);
    MPI_Allreduce(mine, later, 5, MPI_DOUBLE, MPI_SUM, WORLD);
    for (int i = 0; i < 5; i++)
        EXPECT(first[i] == later[i]);
    if (rank == 0)
        fprintf(stderr, "sums %a %a %a %a %a\n", first[0], first[1], first[2], first[3], first[4]);
    MPI_Comm_free(&comm);
}

const struct scenario communicator_scenarios[] = {
    {"sums", sums},
    {"communicators/reused-handle", reused_handle},
    {"communicators/root-goes-ahead", root_goes_ahead},
    {"communicators/any-order", first_calls_in_any_order},
    {"memory/communicators", memory_of_many},
    {"communicators/freeing", calls_while_freeing},
    {"communicators/finalizing", calls_while_finalizing},
    {"communicators/inter", intercommunicator},
    {"many", many},
    {"spawn", spawn},
    {"spawned", spawned},
    {"threads", threads},
    {"reproducible", reproducible},
    {NULL, NULL},
};
