/* Scenarios about datatypes, ops and the host's progress. */
#include "scenario.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

enum { GAP = -7 };

static int *gaps(size_t count)
{
    int *values = zeroed(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = GAP;
    return values;
}

static MPI_Datatype every_other_int(void)
{
    MPI_Datatype type;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type);
    MPI_Type_commit(&type);
    return type;
}

static MPI_Datatype ints(int count)
{
    MPI_Datatype type;
    MPI_Type_contiguous(count, MPI_INT, &type);
    MPI_Type_commit(&type);
    return type;
}

static void mixed_datatypes(void)
{
    enum { COUNT = 300000 };
    MPI_Datatype types[] = {MPI_INT, every_other_int(), ints(COUNT), ints(3)};
    const int counts[] = {COUNT, COUNT, 1, COUNT / 3}, stride = rank % 4 == 1 ? 2 : 1;
    int *data = gaps(2 * (size_t)COUNT);
    for (int i = 0; rank == 0 && i < COUNT; i++)
        data[i] = i;
    MPI_Bcast(data, counts[rank % 4], types[rank % 4], 0, WORLD);
    for (int i = 0; i < 2 * COUNT; i++)
        EXPECT(data[i] == (i % stride == 0 && i / stride < COUNT ? i / stride : GAP));
    for (int i = 1; i < COUNT_OF(types); i++)
        MPI_Type_free(&types[i]);
    free(data);
}

static void one_strided_receiver(void)
{
    int *all = gaps(3 * (size_t)ranks), *counts = gaps(ranks), *places = gaps(ranks),
        *mine = gaps(6);
    int stride = rank == 2 % ranks ? 2 : 1;
    MPI_Datatype strided = every_other_int(), type = stride == 2 ? strided : MPI_INT;
    for (int i = 0; i < 3 * ranks; i++) {
        all[i] = i;
        counts[i / 3] = 3;
        places[i / 3] = i / 3 * 3;
    }
    if (rank == 0)
        MPI_Scatterv(all, counts, places, MPI_INT, mine, 3, type, 0, WORLD);
    else
        MPI_Scatterv(NULL, NULL, NULL, MPI_DATATYPE_NULL, mine, 3, type, 0, WORLD);
    for (int i = 0; i < 6; i++)
        EXPECT(mine[i] == (i % stride == 0 && i / stride < 3 ? 3 * rank + i / stride : GAP));
    MPI_Type_free(&strided);
    free(all), free(counts), free(places), free(mine);
}

/* A freed datatype's handle comes back with another layout. */
static void reused_datatype(void)
{
    for (int stride = 1; stride <= 3; stride++) {
        MPI_Datatype type;
        int data[4] = {rank, rank, rank, rank};
        MPI_Type_vector(2, 1, stride, MPI_INT, &type);
        MPI_Type_commit(&type);
        MPI_Bcast(data, 1, type, 0, WORLD);
        for (int i = 0; i < 4; i++)
            EXPECT(data[i] == (i == 0 || i == stride ? 0 : rank));
        MPI_Type_free(&type);
    }
}

/* The elements run downwards from the buffer's address. */
static void negative_extent(void)
{
    int data[3] = {10, 11, 12};
    MPI_Datatype backwards;
    MPI_Type_create_resized(MPI_INT, 0, -(MPI_Aint)sizeof(int), &backwards);
    MPI_Type_commit(&backwards);
    MPI_Bcast(rank ? data + 2 : data, 3, rank ? backwards : MPI_INT, 0, WORLD);
    EXPECT(data[0] == (rank ? 12 : 10) && data[1] == 11 && data[2] == (rank ? 10 : 12));
    MPI_Type_free(&backwards);
}

static void read_only_root(void)
{
    int *data = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MPI_Datatype strided = every_other_int();
    EXPECT(data != MAP_FAILED);
    data[2] = rank + 5;
    EXPECT(rank || mprotect(data, 4096, PROT_READ) == 0);
    MPI_Bcast(data, 100, strided, 0, WORLD);
    MPI_Bcast(data, 1024, MPI_INT, 0, WORLD);
    EXPECT(data[2] == 5);
    MPI_Type_free(&strided);
    munmap(data, 4096);
}

/* Not legal, but Open MPI lets both pass. */
static void own_block_for_in_place(void)
{
    int *all = gaps(ranks);
    for (int round = 0; round < 2; round++) {
        all[rank] = rank + round;
        MPI_Allgather(all + rank, 1, MPI_INT, all, 1, MPI_INT, WORLD);
        for (int i = 0; i < ranks; i++)
            EXPECT(all[i] == i + round);
    }
    all[0] = 10 + rank;
    MPI_Allgather(all, 1, MPI_INT, all, 1, MPI_INT, WORLD);
    for (int i = 0; i < ranks; i++)
        EXPECT(all[i] == 10 + i);
    free(all);
}

static void data_in_padding(void)
{
    struct {
        double value;
        int index, other;
    } best[2] = {{rank, rank, 100 + rank}, {1.5, rank, 200 + rank}};
    MPI_Allreduce(MPI_IN_PLACE, best, 2, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD);
    EXPECT(best[0].value == ranks - 1 && best[0].index == ranks - 1 && best[0].other == 100 + rank);
    EXPECT(best[1].value == 1.5 && best[1].index == 0 && best[1].other == 200 + rank);
}

/* Some hosts get these wrong, so the differential test cannot cover them. */
static void unsigned_types(void)
{
    const MPI_Datatype types[] = {MPI_UNSIGNED_CHAR, MPI_UNSIGNED_SHORT,     MPI_UNSIGNED,
                                  MPI_UNSIGNED_LONG, MPI_UNSIGNED_LONG_LONG, MPI_UINT8_T,
                                  MPI_UINT16_T,      MPI_UINT32_T,           MPI_UINT64_T};
    for (int i = 0; i < COUNT_OF(types); i++) {
        uint64_t mine = rank ? 0 : UINT64_MAX, most = 0;
        MPI_Allreduce(&mine, &most, 1, types[i], MPI_MAX, WORLD);
        EXPECT(most != 0);
    }
    uint8_t bytes[130];
    memset(bytes, rank == 0 ? 200 : rank == 1 ? 100 : 0, sizeof bytes);
    MPI_Allreduce(MPI_IN_PLACE, bytes, COUNT_OF(bytes), MPI_UINT8_T, MPI_SUM, WORLD);
    for (int i = 0; i < COUNT_OF(bytes); i++)
        EXPECT(bytes[i] == 44);
}

static void append_digits(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++) {
        int *digits = (int *)right + i, shifted = ((int *)left)[i];
        for (int rest = *digits; rest; rest /= 10)
            shifted *= 10;
        *digits += shifted;
    }
}

static void operand_order(void)
{
    int mine = rank + 1, want = 0;
    MPI_Op append;
    MPI_Op_create(append_digits, 0, &append);
    for (int i = 0; i < ranks; i++)
        want = want * 10 + i + 1;
    for (int root = 0; root < ranks; root++) {
        int got = 0;
        MPI_Reduce(&mine, &got, 1, MPI_INT, append, root, WORLD);
        EXPECT(rank != root || got == want);
    }
    MPI_Op_free(&append);
}

/* Rank 1 reaches the barrier only if rank 0's host answers it from inside that barrier. */
static void progress_under_barrier(void)
{
    enum { MOST = 1 << 20 };
    int *data = gaps(MOST);
    for (int count = 1; count <= MOST; count += MOST - 1) {
        MPI_Request request = MPI_REQUEST_NULL, unread = MPI_REQUEST_NULL;
        int note = rank;
        data[count - 1] = rank;
        if (rank == 0)
            MPI_Irecv(data, count, MPI_INT, 1, 0, WORLD, &request);
        MPI_Barrier(WORLD);
        if (rank == 1) {
            MPI_Isend(&note, 1, MPI_INT, 0, 1, WORLD, &unread);
            MPI_Ssend(data, count, MPI_INT, 0, 0, WORLD);
        }
        MPI_Barrier(WORLD);
        if (rank == 0)
            MPI_Recv(&note, 1, MPI_INT, 1, 1, WORLD, MPI_STATUS_IGNORE);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        MPI_Wait(&unread, MPI_STATUS_IGNORE);
        EXPECT(rank != 0 || (data[count - 1] == 1 && note == 1));
    }
    free(data);
}

/* Rank 0 blocks first in a receive and then in a barrier, while rank 1 waits for the reduction. */
static void progress_of_nonblocking(void)
{
    enum { COUNT = 1 << 20 };
    for (int in_barrier = 0; in_barrier < 2; in_barrier++) {
        int *data = gaps(COUNT), note = 0;
        MPI_Request request;
        MPI_Iallreduce(MPI_IN_PLACE, data, COUNT, MPI_INT, MPI_SUM, WORLD, &request);
        if (rank != 0)
            MPI_Wait(&request, MPI_STATUS_IGNORE);
        if (in_barrier)
            MPI_Barrier(WORLD);
        else if (rank == 0)
            MPI_Recv(&note, 1, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
        else if (rank == 1)
            MPI_Send(&note, 1, MPI_INT, 0, 0, WORLD);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EXPECT(data[0] == GAP * ranks && data[COUNT - 1] == GAP * ranks);
        free(data);
    }
}

/* Past 2 GiB: plain ints, then one element that must be packed, then many that must. */
static void huge(void)
{
    enum { HALF = (1 << 28) + 3, COUNT = 2 * HALF };
    int *data = zeroed(COUNT, sizeof *data);
    MPI_Datatype types[] = {MPI_INT, MPI_INT, MPI_INT};
    const int counts[] = {COUNT, 1, 2};
    MPI_Type_create_indexed_block(2, HALF, (int[]){HALF, 0}, MPI_INT, &types[1]);
    MPI_Type_create_indexed_block(1, HALF, (int[]){0}, MPI_INT, &types[2]);
    for (int form = 0; form < 3; form++) {
        if (form)
            MPI_Type_commit(&types[form]);
        for (int root = 0; root < 2; root++) {
            for (int i = 0; i < COUNT; i++)
                data[i] = rank == root ? i : GAP;
            MPI_Bcast(data, counts[rank ? form : 0], types[rank ? form : 0], root, WORLD);
            int shift = form == 1 && rank != root ? HALF : 0;
            for (int i = 0; i < COUNT; i++)
                EXPECT(data[i] == (i + shift) % COUNT);
        }
    }
    free(data);
}

const struct scenario data_scenarios[] = {
    {"data/mixed-datatypes", mixed_datatypes},
    {"data/one-strided-receiver", one_strided_receiver},
    {"data/reused-datatype", reused_datatype},
    {"data/negative-extent", negative_extent},
    {"data/read-only-root", read_only_root},
    {"data/own-block", own_block_for_in_place},
    {"data/padding", data_in_padding},
    {"data/unsigned", unsigned_types},
    {"data/operand-order", operand_order},
    {"progress/barrier", progress_under_barrier},
    {"progress/nonblocking", progress_of_nonblocking},
    {"huge", huge},
    {NULL, NULL},
};
