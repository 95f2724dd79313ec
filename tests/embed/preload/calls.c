/* Known answers for every way to make a communicator, and for calls that some hosts get wrong. */
#include "scenarios.h"

#include <sys/resource.h>
#include <unistd.h>

/* ---- Constructors ---- */

/* The first call is nonblocking, which Strata can serve only if the communicator has an id. */
static void use_and_free(MPI_Comm *comm)
{
    if (*comm == MPI_COMM_NULL)
        return;
    MPI_Request request;
    int sum = rank_in(*comm) + 1;
    MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, *comm, &request);
    wait_for(&request);
    EXPECT(sum == triangle(size_of(*comm)));
    MPI_Comm_free(comm);
}

static void from_the_parent(void)
{
    MPI_Comm made[7];
    MPI_Group world, rest;
    MPI_Request request;
    MPI_Comm_group(WORLD, &world);
    MPI_Group_excl(world, 1, (int[]){0}, &rest);
    MPI_Comm_split(WORLD, rank ? rank % 2 : MPI_UNDEFINED, -rank, &made[0]);
    MPI_Comm_split_type(WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &made[1]);
    MPI_Comm_create(WORLD, rest, &made[2]);
    MPI_Comm_dup_with_info(WORLD, MPI_INFO_NULL, &made[3]);
    MPI_Comm_idup(WORLD, &made[4], &request);
    wait_for(&request);
    for (int i = 5; i < 7; i++) {
        made[i] = MPI_COMM_NULL;
        if (rank)
            MPI_Comm_create_group(WORLD, rest, 7, &made[i]);
    }
    for (int i = COUNT_OF(made) - 1; i >= 0; i--)
        use_and_free(&made[i]);
    MPI_Group_free(&world);
    MPI_Group_free(&rest);
}

static void with_topologies(void)
{
    MPI_Comm made[5];
    int next = (rank + 1) % ranks, last = (rank + ranks - 1) % ranks, one = 1;
    MPI_Cart_create(WORLD, 2, (int[]){ranks, 1}, (int[]){1, 0}, 1, &made[0]);
    MPI_Cart_sub(made[0], (int[]){1, 0}, &made[1]);
    MPI_Graph_create(WORLD, 2, (int[]){1, 2}, (int[]){1, 0}, 0, &made[2]);
    MPI_Dist_graph_create(WORLD, 1, &rank, &one, &next, &one, MPI_INFO_NULL, 0, &made[3]);
    MPI_Dist_graph_create_adjacent(WORLD, 1, &last, &one, 1, &next, &one, MPI_INFO_NULL, 0,
                                   &made[4]);
    for (int i = 0; i < COUNT_OF(made); i++)
        use_and_free(&made[i]);
}

/* Each rank starts on the copies in another order, and one copy is made behind Strata's back. */
static void in_any_order(void)
{
    MPI_Comm comms[3] = {copy_of_world(), copy_of_world()};
    MPI_Request requests[3];
    int sums[3] = {1, 10, 100};
    HOST(Comm_dup)(WORLD, &comms[2]);
    MPI_Barrier(comms[2]);
    for (int n = 0; n < 3; n++) {
        int i = (n + rank) % 3;
        MPI_Iallreduce(MPI_IN_PLACE, &sums[i], 1, MPI_INT, MPI_SUM, comms[i], &requests[i]);
    }
    MPI_Waitall(3, requests, MPI_STATUSES_IGNORE);
    EXPECT(sums[0] == ranks && sums[1] == 10 * ranks && sums[2] == 100 * ranks);
    for (int i = 0; i < 3; i++)
        MPI_Comm_free(&comms[i]);
}

/* ---- On six ranks ---- */

static void merged_groups(void)
{
    MPI_Comm half, inter, merged, part;
    int mine = rank + 1, others, order[6];
    EXPECT(ranks == 6);
    MPI_Comm_split(WORLD, rank % 2, rank, &half);
    MPI_Intercomm_create(half, 0, WORLD, 1 - rank % 2, 0, &inter);
    MPI_Allreduce(&mine, &others, 1, MPI_INT, MPI_SUM, inter);
    EXPECT(others == (rank % 2 ? 9 : 12));
    MPI_Intercomm_merge(inter, rank % 2 == 0, &merged);
    MPI_Allgather(&rank, 1, MPI_INT, order, 1, MPI_INT, merged);
    EXPECT(memcmp(order, (int[]){1, 3, 5, 0, 2, 4}, sizeof order) == 0);
    MPI_Comm_split(merged, rank_in(merged) < 4, 0, &part);
    EXPECT(sum_over(part, mine) == (rank_in(merged) < 4 ? 13 : 8));
    MPI_Comm_free(&part);
    use_and_free(&merged);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

/* A periodic dimension of size 1 or 2 repeats a neighbour, and the blocks must not cross. */
static void repeated_neighbours(void)
{
    MPI_Comm grid;
    int in[6];
    EXPECT(ranks == 6);
    MPI_Cart_create(WORLD, 3, (int[]){3, 2, 1}, (int[]){0, 1, 1}, 0, &grid);
    for (int s = 0; s < 6; s++)
        in[s] = 10 * rank + s;
    for (int blocking = 0; blocking < 2; blocking++) {
        int out[6] = {-1, -1, -1, -1, -1, -1}, neighbours[6];
        MPI_Request request = MPI_REQUEST_NULL;
        if (blocking)
            MPI_Neighbor_alltoall(in, 1, MPI_INT, out, 1, MPI_INT, grid);
        else
            MPI_Ineighbor_alltoall(in, 1, MPI_INT, out, 1, MPI_INT, grid, &request);
        wait_for(&request);
        EXPECT(rank || memcmp(out, (int[]){-1, 20, 13, 12, 5, 4}, sizeof out) == 0);
        for (int s = 0; s < 6; s += 2)
            MPI_Cart_shift(grid, s / 2, 1, &neighbours[s], &neighbours[s + 1]);
        for (int s = 0; s < 6; s++)
            EXPECT(out[s] == (neighbours[s] == MPI_PROC_NULL ? -1 : 10 * neighbours[s] + (s ^ 1)));
    }
    MPI_Comm_free(&grid);
}

/* An odd peer's offset is in its type, and an even peer's in its displacement. */
static void alltoallw_in_place(void)
{
    enum { RANKS = 6, ROOM = 24 };
    int data[RANKS][ROOM], ones[RANKS], places[RANKS];
    MPI_Datatype types[RANKS], spaced;
    EXPECT(ranks == RANKS);
    for (int p = 0; p < RANKS; p++) {
        MPI_Aint offset = p * (MPI_Aint)sizeof *data;
        MPI_Type_vector(rank + p + 1, 1, 2, MPI_INT, &spaced);
        MPI_Type_create_hindexed(1, (int[]){1}, (MPI_Aint[]){p % 2 ? offset : 0}, spaced,
                                 &types[p]);
        MPI_Type_commit(&types[p]);
        MPI_Type_free(&spaced);
        ones[p] = 1;
        places[p] = p % 2 ? 0 : (int)offset;
    }
    for (int blocking = 0; blocking < 2; blocking++) {
        MPI_Request request = MPI_REQUEST_NULL;
        for (int p = 0; p < RANKS; p++)
            for (int i = 0; i < ROOM; i++)
                data[p][i] = i % 2 == 0 && i / 2 <= rank + p ? 10 * rank + p : -1;
        if (blocking)
            MPI_Alltoallw(MPI_IN_PLACE, NULL, NULL, NULL, data, ones, places, types, WORLD);
        else
            MPI_Ialltoallw(MPI_IN_PLACE, NULL, NULL, NULL, data, ones, places, types, WORLD,
                           &request);
        wait_for(&request);
        for (int p = 0; p < RANKS; p++)
            for (int i = 0; i < ROOM; i++)
                EXPECT(data[p][i] == (i % 2 == 0 && i / 2 <= rank + p ? 10 * p + rank : -1));
    }
    for (int p = 0; p < RANKS; p++)
        MPI_Type_free(&types[p]);
}

/* ---- Large counts, which a program may find by weak symbols ---- */

#if MPI_VERSION < 4
__attribute__((weak)) int MPI_Bcast_c(void *, MPI_Count, MPI_Datatype, int, MPI_Comm),
    MPI_Igatherv_c(const void *, MPI_Count, MPI_Datatype, void *, const MPI_Count *,
                   const MPI_Aint *, MPI_Datatype, int, MPI_Comm, MPI_Request *),
    MPI_Neighbor_alltoallw_c(const void *, const MPI_Count *, const MPI_Aint *,
                             const MPI_Datatype *, void *, const MPI_Count *, const MPI_Aint *,
                             const MPI_Datatype *, MPI_Comm);
#endif

static void large_counts(void)
{
    const MPI_Count ones[] = {1, 1, 1};
    const MPI_Aint backwards[] = {2, 1, 0}, bytes[] = {sizeof(int), 0};
    const MPI_Datatype types[] = {MPI_INT, MPI_INT};
    int got[3] = {0};
    MPI_Request request;
    MPI_Comm ring;
    EXPECT(ranks == 3);
    MPI_Igatherv_c(&rank, 1, MPI_INT, got, rank ? NULL : ones, rank ? NULL : backwards, MPI_INT, 0,
                   WORLD, &request);
    wait_for(&request);
    MPI_Bcast_c(got, 3, MPI_INT, 0, WORLD);
    EXPECT(got[0] == 2 && got[1] == 1 && got[2] == 0);
    MPI_Cart_create(WORLD, 1, &ranks, &(int){1}, 0, &ring);
    MPI_Neighbor_alltoallw_c((int[]){rank, rank}, ones, bytes, types, got, ones, bytes, types,
                             ring);
    EXPECT(got[0] == (rank + 1) % 3 && got[1] == (rank + 2) % 3);
    MPI_Comm_set_errhandler(ring, MPI_ERRORS_RETURN);
    EXPECT(MPI_Bcast_c(got, (MPI_Count)1 << 32, MPI_INT, 0, ring) == MPI_ERR_COUNT);
    MPI_Comm_free(&ring);
}

/* ---- Two jobs of two ranks ---- */

static void meet(MPI_Comm other, int spawned)
{
    MPI_Comm merged, three, by_job;
    MPI_Intercomm_merge(other, spawned, &merged);
    int mine = rank_in(merged) + 1;
    EXPECT(sum_over(merged, mine) == 10);
    MPI_Comm_split(merged, mine == 4, 0, &three);
    EXPECT(sum_over(three, mine) == (mine == 4 ? 4 : 6));
    MPI_Comm_split(merged, spawned, 0, &by_job);
    EXPECT(sum_over(by_job, mine) == (spawned ? 7 : 3));
    MPI_Comm_free(&by_job);
    MPI_Comm_free(&three);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&other);
    EXPECT(sum_over(WORLD, 1) == 2);
}

static void spawn_with(const char *preload)
{
    char program[4096] = "", setting[4200], name[] = "child-job";
    MPI_Comm child;
    EXPECT(realpath("/proc/self/exe", program));
    snprintf(setting, sizeof setting, "LD_PRELOAD=%s", preload);
    MPI_Comm_spawn("env", (char *[]){setting, program, name, NULL}, 2, MPI_INFO_NULL, 0, WORLD,
                   &child, MPI_ERRCODES_IGNORE);
    meet(child, 0);
}

static void spawn_bare(void) { spawn_with(""); }
static void spawn_preloaded(void) { spawn_with(getenv("LD_PRELOAD")); }

static void child_job(void)
{
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    meet(parent, 1);
}

/* ---- Memory ---- */

static void limit_address_space(size_t spare)
{
    char pages[32];
    FILE *status = fopen("/proc/self/statm", "r");
    EXPECT(status && fgets(pages, sizeof pages, status));
    fclose(status);
    rlim_t limit = strtoul(pages, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE) + spare;
    EXPECT(setrlimit(RLIMIT_AS, &(struct rlimit){limit, limit}) == 0);
}

/* The root gathers a table of 256 MiB in bands of columns, with no room for a second copy. */
static void columns_under_memory_limit(void)
{
    enum { ROWS = 8192, COLUMNS = 4096, RANKS = 4, BAND = COLUMNS / RANKS };
    size_t width = rank ? BAND : COLUMNS;
    double *data = zeroed(ROWS * width, sizeof *data);
    MPI_Datatype strided, band;
    EXPECT(ranks == RANKS);
    MPI_Type_vector(ROWS, BAND, COLUMNS, MPI_DOUBLE, &strided);
    MPI_Type_create_resized(strided, 0, BAND * sizeof *data, &band);
    MPI_Type_commit(&band);
    for (size_t row = 0; row < ROWS; row++)
        for (size_t column = 0; column < BAND; column++)
            data[row * width + column] = (double)(row * COLUMNS + (size_t)rank * BAND + column);
    limit_address_space(96 << 20);
    MPI_Gatherv(rank ? data : MPI_IN_PLACE, ROWS * BAND, MPI_DOUBLE, data, (int[]){1, 1, 1, 1},
                (int[]){0, 1, 2, 3}, band, 0, WORLD);
    for (size_t i = 0; rank == 0 && i < ROWS * width; i++)
        EXPECT(data[i] == (double)i);
    MPI_Type_free(&band);
    MPI_Type_free(&strided);
    free(data);
}

/* ---- The host's own calls ---- */

/* ROMIO makes collective calls, nonblocking ones too, through the PMPI_ names. */
static void interleaved_file(void)
{
    enum { COUNT = 100 };
    MPI_File file;
    MPI_Datatype column;
    MPI_Request request;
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
    EXPECT(MPI_File_iread_at_all(file, rank, data, COUNT, MPI_INT, &request) == MPI_SUCCESS);
    wait_for(&request);
    for (int i = 0; i < COUNT; i++)
        EXPECT(data[i] == rank + i);
    MPI_File_close(&file);
    MPI_Type_free(&column);
}

const struct scenario preload_scenarios[] = {
    {"constructors/parent", from_the_parent},
    {"constructors/topologies", with_topologies},
    {"constructors/any-order", in_any_order},
    {"six/merged-groups", merged_groups},
    {"six/neighbours", repeated_neighbours},
    {"six/alltoallw", alltoallw_in_place},
    {"two-jobs/bare", spawn_bare},
    {"two-jobs/preloaded", spawn_preloaded},
    {"large-counts", large_counts},
    {"child-job", child_job},
    {"memory-limit", columns_under_memory_limit},
    {"file", interleaved_file},
    {NULL, NULL},
};
