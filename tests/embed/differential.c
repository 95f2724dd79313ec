/* Makes seeded random collective calls through Strata and through the host, and compares.
 *
 *   differential [TRIALS [SEED]]
 *
 * Each rank describes the same data with datatypes of its own, and passes junk where MPI reads
 * nothing. For data movement, every byte in and around the buffers must agree.
 */
#include "expect.h"
#include "trial.h"

#include <stdint.h>
#include <string.h>

/* Blocks are multiples of GRAIN elements, which every layout divides. */
enum { GRAIN = 6, MOST_GRAINS = 2000, WIDEST_STRIDE = 3, COMMUNICATORS = 5 };

static uint64_t common_state, own_state;

static int draw(uint64_t *state, int bound)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (int)((*state >> 33) % (uint64_t)bound);
}

/* A choice that all ranks make alike, and one that is this rank's. */
static int common(int bound) { return draw(&common_state, bound); }
static int own(int bound) { return draw(&own_state, bound); }

static int common_length(int most) { return common(6) ? common(9) : common(most); }

/* Both buffers of a call. Each has its base in the middle of its half, with room on either side. */
struct arena {
    unsigned char *bytes;
    size_t size;
};

static struct arena make_arena(size_t reach)
{
    reach = (reach + 63) / 64 * 64 + 64;
    struct arena arena = {zeroed(4, reach), 4 * reach};
    for (size_t i = 0; i < arena.size; i += sizeof own_state) {
        own(1);
        memcpy(arena.bytes + i, &own_state, sizeof own_state);
    }
    return arena;
}

static void *send_base(struct arena arena) { return arena.bytes + arena.size / 4; }
static void *recv_base(struct arena arena) { return arena.bytes + arena.size / 4 * 3; }

/* Returns a copy of the arena as Strata leaves it, and restores the arena for the reference. */
static struct arena run_strata(const struct trial *trial, struct arena arena)
{
    struct arena before = {zeroed(arena.size, 1), arena.size};
    struct arena after = {zeroed(arena.size, 1), arena.size};
    memcpy(before.bytes, arena.bytes, arena.size);
    issue(trial, false);
    memcpy(after.bytes, arena.bytes, arena.size);
    memcpy(arena.bytes, before.bytes, arena.size);
    free(before.bytes);
    return after;
}

static MPI_Aint extent_of(MPI_Datatype type)
{
    MPI_Aint lower, extent;
    MPI_Type_get_extent(type, &lower, &extent);
    return extent;
}

/* Gives the side a random layout of `element`, and returns how many of them one item holds. */
static int lay_out(struct side *side, MPI_Datatype element, void *base)
{
    MPI_Aint extent = extent_of(element), address;
    const MPI_Datatype parts[] = {element, element};
    int items = 1;
    side->base = base;
    side->type = element;
    switch (own(12)) {
    case 0: MPI_Type_contiguous(items = 3, element, &side->type); break;
    case 1: MPI_Type_vector(items = 2, 1, 2, element, &side->type); break;
    case 2: MPI_Type_create_resized(element, 0, WIDEST_STRIDE * extent, &side->type); break;
    case 3: /* no gaps, but in reverse */
        MPI_Type_create_indexed_block(items = 2, 1, (int[]){1, 0}, element, &side->type);
        break;
    case 4:
        items = 3;
        MPI_Type_create_struct(2, (int[]){1, 2}, (MPI_Aint[]){0, extent}, parts, &side->type);
        break;
    case 5:
        items = 3;
        MPI_Type_create_struct(2, (int[]){1, 2}, (MPI_Aint[]){2 * extent, 0}, parts, &side->type);
        break;
    case 6: MPI_Type_vector(items = 3, 1, -1, element, &side->type); break;
    case 7:
        MPI_Get_address(base, &address);
        MPI_Type_create_hindexed_block(1, items = 2, &address, element, &side->type);
        side->base = MPI_BOTTOM;
        break;
    default: return 1;
    }
    MPI_Type_commit(&side->type);
    return items;
}

/* Block i has grains[i] grains. The v-forms' blocks lie in a rotated order, with gaps, and may
 * start below the base. A side of a single block holds this rank's. */
static void fill_side(const struct trial *t, struct side *side, MPI_Datatype element, void *base,
                      const int *grains)
{
    int ranks = size_of(t->comm), items = lay_out(side, element, base);
    int first = own(ranks), place = -own(3);
    for (int i = 0; i < ranks; i++) {
        int block = (first + i) % ranks;
        side->counts[block] = grains[block] * GRAIN / items;
        side->places[block] = place;
        place += side->counts[block] + own(2);
    }
    side->count = side->counts[rank_in(t->comm)];
}

static void ignore(struct side *side, void *base)
{
    *side = (struct side){.base = base, .type = MPI_DATATYPE_NULL, .ignored = true};
}

static void drop_ignored_sides(struct trial *t, bool in_place)
{
    bool at_root = rank_in(t->comm) == t->root;
    bool gathers = t->collective == GATHER || t->collective == GATHERV;
    bool scatters = t->collective == SCATTER || t->collective == SCATTERV;
    if ((gathers || scatters) && !at_root)
        ignore(gathers ? &t->recv : &t->send, NULL);
    else if (in_place && t->collective != BCAST)
        ignore(scatters ? &t->recv : &t->send, MPI_IN_PLACE);
}

static bool is_varied(enum collective c)
{
    return c == GATHERV || c == SCATTERV || c == ALLGATHERV || c == ALLTOALLV;
}

/* Copies the side's blocks to a plain array of elements, which *flat describes, or back. */
static void convert(const struct trial *t, const struct side *side, bool many, MPI_Datatype element,
                    struct side *flat, bool back)
{
    bool varied = many && is_varied(t->collective);
    int blocks = many ? size_of(t->comm) : 1, whole, part, total = 0;
    if (side->ignored)
        return;
    MPI_Type_size(side->type, &whole);
    MPI_Type_size(element, &part);
    flat->type = element;
    flat->count = side->count * (whole / part);
    for (int i = 0; i < blocks; i++) {
        int count = varied ? side->counts[i] : side->count;
        MPI_Aint offset = (varied ? side->places[i] : i * count) * extent_of(side->type);
        void *theirs = (void *)((uintptr_t)side->base + offset);
        void *ours = (char *)flat->base + total * extent_of(element);
        flat->places[i] = total;
        total += flat->counts[i] = count * (whole / part);
        if (back)
            MPI_Sendrecv(ours, flat->counts[i], element, 0, 0, theirs, count, side->type, 0, 0,
                         MPI_COMM_SELF, MPI_STATUS_IGNORE);
        else
            MPI_Sendrecv(theirs, count, side->type, 0, 0, ours, flat->counts[i], element, 0, 0,
                         MPI_COMM_SELF, MPI_STATUS_IGNORE);
    }
}

/* Open MPI, MPICH and Intel MPI each hang or crash in some collective whose ranks use different
 * types. So the host's collective moves plain elements, and its point-to-point lays them out. */
static void move_by_host(const struct trial *t, MPI_Datatype element, size_t reach)
{
    bool scatters = t->collective == SCATTER || t->collective == SCATTERV;
    bool sends_many = scatters || t->collective == ALLTOALL || t->collective == ALLTOALLV;
    bool receives_many = !scatters && t->collective != BCAST;
    char *room = zeroed(2, reach);
    struct trial flat = *t;
    flat.send.base = t->send.ignored ? t->send.base : room;
    flat.recv.base = t->recv.ignored ? t->recv.base : room + reach;
    convert(t, &t->send, sends_many, element, &flat.send, false);
    convert(t, &t->recv, receives_many, element, &flat.recv, false);
    issue(&flat, true);
    convert(t, &t->recv, receives_many, element, &flat.recv, true);
    free(room);
}

static bool moves_alike(struct trial *t)
{
#ifdef MPICH /* whose version 4.0 truncates long arrays of a padded pair */
    const MPI_Datatype elements[] = {MPI_CHAR, MPI_INT, MPI_DOUBLE, MPI_2INT};
#else
    const MPI_Datatype elements[] = {MPI_CHAR, MPI_INT, MPI_DOUBLE, MPI_DOUBLE_INT};
#endif
    MPI_Datatype element = elements[common(COUNT_OF(elements))];
    int rank = rank_in(t->comm), ranks = size_of(t->comm), longest = common_length(MOST_GRAINS);
    int pairs[MOST_RANKS][MOST_RANKS], sent[MOST_RANKS] = {0}, received[MOST_RANKS] = {0};
    bool in_place = !common(3), pairwise = t->collective == ALLTOALLV;
    for (int i = 0; i < MOST_RANKS; i++)
        for (int j = 0; j < MOST_RANKS; j++)
            pairs[i][j] = in_place && j < i ? pairs[j][i] : common(4) ? common(longest + 1) : 0;
    for (int i = 0; i < ranks; i++) {
        sent[i] = is_varied(t->collective) ? pairs[pairwise ? rank : 0][i] : longest;
        received[i] = pairwise ? pairs[i][rank] : sent[i];
    }

    struct arena arena =
        make_arena((size_t)ranks * (longest + 2) * GRAIN * WIDEST_STRIDE * extent_of(element));
    fill_side(t, &t->send, element, send_base(arena), sent);
    fill_side(t, &t->recv, element, recv_base(arena), received);
    MPI_Datatype made[] = {t->send.type, t->recv.type};
    drop_ignored_sides(t, in_place);
    struct arena after = run_strata(t, arena);
    move_by_host(t, element, arena.size / 4);
    bool alike = memcmp(after.bytes, arena.bytes, arena.size) == 0;
    for (int i = 0; i < 2; i++)
        if (made[i] != element)
            MPI_Type_free(&made[i]);
    free(after.bytes);
    free(arena.bytes);
    return alike;
}

/* How a number lies in memory. Values are compared, since padding and the sign of 0 may differ. */
struct scalar {
    size_t size;
    void (*set)(void *at, int value);
    long double (*get)(const void *at);
};

#define SCALAR(name, type)                                                                         \
    static void set_##name(void *at, int value) { *(type *)at = (type)value; }                     \
    static long double get_##name(const void *at) { return *(const type *)at; }                    \
    static const struct scalar name = {sizeof(type), set_##name, get_##name};
SCALAR(i8, int8_t)
SCALAR(i16, int16_t)
SCALAR(i32, int32_t)
SCALAR(i64, int64_t)
SCALAR(f32, float)
SCALAR(f64, double)
SCALAR(wide, long double)

enum { ADDS = 1, ORDERS = 2, BITS = 4, TRUTHS = 8, LOCATES = 16, UNSIGNED = 32 };
enum { REAL = ADDS | ORDERS, WHOLE = REAL | BITS, C_WHOLE = WHOLE | TRUTHS };

struct number {
    MPI_Datatype type;
    int traits;
    const struct scalar *first, *second;
};

static struct number common_number(void)
{
    /* clang-format off */
    const struct number numbers[] = {
        {MPI_SIGNED_CHAR, C_WHOLE, &i8, NULL},  {MPI_UNSIGNED_CHAR, C_WHOLE | UNSIGNED, &i8, NULL},
        {MPI_SHORT, C_WHOLE, &i16, NULL},       {MPI_UNSIGNED_SHORT, C_WHOLE | UNSIGNED, &i16, NULL},
        {MPI_INT, C_WHOLE, &i32, NULL},         {MPI_UNSIGNED, C_WHOLE | UNSIGNED, &i32, NULL},
        {MPI_LONG, C_WHOLE, &i64, NULL},        {MPI_UNSIGNED_LONG, C_WHOLE | UNSIGNED, &i64, NULL},
        {MPI_LONG_LONG, C_WHOLE, &i64, NULL},   {MPI_UNSIGNED_LONG_LONG, C_WHOLE | UNSIGNED, &i64, NULL},
        {MPI_INT8_T, C_WHOLE, &i8, NULL},       {MPI_UINT8_T, C_WHOLE | UNSIGNED, &i8, NULL},
        {MPI_INT16_T, C_WHOLE, &i16, NULL},     {MPI_UINT16_T, C_WHOLE | UNSIGNED, &i16, NULL},
        {MPI_INT32_T, C_WHOLE, &i32, NULL},     {MPI_UINT32_T, C_WHOLE | UNSIGNED, &i32, NULL},
        {MPI_INT64_T, C_WHOLE, &i64, NULL},     {MPI_UINT64_T, C_WHOLE | UNSIGNED, &i64, NULL},
        {MPI_AINT, WHOLE, &i64, NULL},          {MPI_COUNT, WHOLE, &i64, NULL},
        {MPI_OFFSET, WHOLE | UNSIGNED, &i64, NULL}, /* Open MPI 4.1 orders it as unsigned */
        {MPI_INTEGER, WHOLE, &i32, NULL},       {MPI_INTEGER1, WHOLE, &i8, NULL},
        {MPI_INTEGER2, WHOLE, &i16, NULL},      {MPI_INTEGER8, WHOLE, &i64, NULL},
        {MPI_FLOAT, REAL, &f32, NULL},          {MPI_DOUBLE, REAL, &f64, NULL},
        {MPI_REAL, REAL, &f32, NULL},           {MPI_DOUBLE_PRECISION, REAL, &f64, NULL},
        {MPI_REAL4, REAL, &f32, NULL},          {MPI_REAL8, REAL, &f64, NULL},
        {MPI_LONG_DOUBLE, REAL, &wide, NULL},   {MPI_BYTE, BITS, &i8, NULL},
        {MPI_C_BOOL, TRUTHS, &i8, NULL},        {MPI_CXX_BOOL, TRUTHS, &i8, NULL},
        {MPI_C_FLOAT_COMPLEX, ADDS, &f32, &f32}, {MPI_C_DOUBLE_COMPLEX, ADDS, &f64, &f64},
        {MPI_COMPLEX, ADDS, &f32, &f32},        {MPI_DOUBLE_COMPLEX, ADDS, &f64, &f64},
        {MPI_C_LONG_DOUBLE_COMPLEX, ADDS, &wide, &wide},
        {MPI_2INT, LOCATES, &i32, &i32},        {MPI_SHORT_INT, LOCATES, &i16, &i32},
        {MPI_LONG_INT, LOCATES, &i64, &i32},    {MPI_FLOAT_INT, LOCATES, &f32, &i32},
        {MPI_DOUBLE_INT, LOCATES, &f64, &i32},  {MPI_LONG_DOUBLE_INT, LOCATES, &wide, &i32},
        {MPI_2INTEGER, LOCATES, &i32, &i32},    {MPI_2REAL, LOCATES, &f32, &f32},
        {MPI_2DOUBLE_PRECISION, LOCATES, &f64, &f64},
    };
    /* clang-format on */
    return numbers[common(COUNT_OF(numbers))];
}

/* Sets t->op to one that the number takes, and returns the trait that allows it. */
static int choose_op(struct trial *t, struct number number)
{
    const struct {
        MPI_Op op;
        int trait;
    } ops[] = {{MPI_SUM, ADDS},   {MPI_PROD, ADDS},   {MPI_MIN, ORDERS},     {MPI_MAX, ORDERS},
               {MPI_BAND, BITS},  {MPI_BOR, BITS},    {MPI_BXOR, BITS},      {MPI_LAND, TRUTHS},
               {MPI_LOR, TRUTHS}, {MPI_LXOR, TRUTHS}, {MPI_MINLOC, LOCATES}, {MPI_MAXLOC, LOCATES}};
    int choice;
    do
        choice = common(COUNT_OF(ops));
    while (!(number.traits & ops[choice].trait));
    t->op = ops[choice].op;
    return ops[choice].trait;
}

static size_t second_offset(struct number n)
{
    return n.first->size > n.second->size ? n.first->size : n.second->size;
}

/* Values are so small that every result is exact, in any order and in eight bits. */
static void fill_numbers(char *at, int count, struct number n, int trait)
{
    int lowest = trait == TRUTHS || n.traits & UNSIGNED ? 0 : -2, highest = trait == TRUTHS ? 1 : 2;
    for (MPI_Aint extent = extent_of(n.type); count--; at += extent) {
        n.first->set(at, lowest + own(highest - lowest + 1));
        if (n.second)
            n.second->set(at + second_offset(n), own(3));
    }
}

static bool same_numbers(const char *a, const char *b, int count, struct number n)
{
    for (MPI_Aint extent = extent_of(n.type); count--; a += extent, b += extent)
        if (n.first->get(a) != n.first->get(b) ||
            (n.second &&
             n.second->get(a + second_offset(n)) != n.second->get(b + second_offset(n))))
            return false;
    return true;
}

/* MPICH 4.0 crashes on some reductions in place, and Intel MPI on some with a null output. */
static void reduce_by_host(struct trial t, size_t input_bytes)
{
    void *copy = zeroed(input_bytes, 1);
    if (t.collective == REDUCE && t.send.base == MPI_IN_PLACE)
        t.send.base = memcpy(copy, t.recv.base, input_bytes);
    else if (!t.recv.base)
        t.recv.base = copy;
    issue(&t, true);
    free(copy);
}

static bool reduces_alike(struct trial *t)
{
    struct number number = common_number();
    int trait = choose_op(t, number), rank = rank_in(t->comm), ranks = size_of(t->comm);
    int count = common_length(MOST_GRAINS * GRAIN), inputs = count, results = count;
    bool in_place = !common(3), away = t->collective == REDUCE && rank != t->root;
    for (int i = 0; i < MOST_RANKS; i++)
        t->recv.counts[i] = common(4) ? common(count + 1) : 0;
    if (t->collective == REDUCE_SCATTER_BLOCK)
        inputs *= ranks;
    if (t->collective == REDUCE_SCATTER) {
        inputs = 0;
        for (int i = 0; i < ranks; i++)
            inputs += t->recv.counts[i];
        results = t->recv.counts[rank];
    }
    if (away || (t->collective == EXSCAN && rank == 0))
        results = 0;

    size_t extent = (size_t)extent_of(number.type);
    struct arena arena = make_arena(inputs * extent);
    t->send.base = in_place && !away ? MPI_IN_PLACE : send_base(arena);
    t->recv.base = away ? NULL : recv_base(arena);
    t->recv.count = count;
    t->recv.type = number.type;
    fill_numbers(in_place && !away ? recv_base(arena) : send_base(arena), inputs, number, trait);
    struct arena after = run_strata(t, arena);
    reduce_by_host(*t, inputs * extent);

    /* The host may use the rest of an in-place vector, or a first rank's output, as scratch. */
    size_t start = arena.size / 4 * 3, end = start + (in_place ? inputs : results) * extent;
    if (t->collective == EXSCAN)
        end = start + inputs * extent;
    bool alike = same_numbers(recv_base(after), recv_base(arena), results, number) &&
                 memcmp(after.bytes, arena.bytes, start) == 0 &&
                 memcmp(after.bytes + end, arena.bytes + end, arena.size - end) == 0;
    free(after.bytes);
    free(arena.bytes);
    return alike;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    long trials = argc > 1 ? strtol(argv[1], NULL, 10) : 500;
    long seed = argc > 2 ? strtol(argv[2], NULL, 10) : 1;
    int rank = rank_in(MPI_COMM_WORLD);
    EXPECT(size_of(MPI_COMM_WORLD) <= MOST_RANKS);
    MPI_Comm comms[COMMUNICATORS] = {MPI_COMM_WORLD, MPI_COMM_SELF};
    MPI_Comm_dup(MPI_COMM_WORLD, &comms[2]);
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &comms[3]);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 3 == 1, 0, &comms[4]);

    for (long i = 0; i < trials; i++) {
        common_state = ((uint64_t)seed << 32 | (uint64_t)i) * UINT64_C(0x9e3779b97f4a7c15);
        own_state = ~common_state * (2 * (uint64_t)rank + 3);
        int comm = common(COMMUNICATORS);
        struct trial t = {.collective = (enum collective)(i % COLLECTIVES), .comm = comms[comm]};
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
