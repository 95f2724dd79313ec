/* The differential test of reductions, with predefined ops and the user's. */
#include "differential.h"

#include <stdint.h>
#include <string.h>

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

enum { ADDS = 1, ORDERS = 2, BITS = 4, TRUTHS = 8, LOCATES = 16, UNSIGNED = 32, USERS = 64 };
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
        {MPI_CHAR, C_WHOLE | UNSIGNED, &i8, NULL}, {MPI_LOGICAL, TRUTHS, &i32, NULL},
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

/* A user's ops on two ints, of which the second follows the first by `gap` more. */
static int gap;

static void apply(const int *left, int *right, int count, MPI_Datatype type, bool composing)
{
    for (MPI_Aint step = extent_of(type) / (MPI_Aint)sizeof(int); count--;
         left += step, right += step) {
        unsigned a = left[0], b = left[1 + gap], c = right[0], d = right[1 + gap];
        right[0] = (int)(composing ? a * c : a + c);
        right[1 + gap] = (int)(composing ? b * c + d : b ^ d);
    }
}

static void add(void *left, void *right, int *count, MPI_Datatype *type)
{
    apply(left, right, *count, *type, false);
}

/* Of linear functions, so the order matters. */
static void compose(void *left, void *right, int *count, MPI_Datatype *type)
{
    apply(left, right, *count, *type, true);
}

static struct number choose_user_op(struct trial *t)
{
    struct number number = {MPI_2INT, USERS, &i32, &i32};
    bool commutative = common(2);
    int layout = common(4);
    MPI_Datatype pair;
    MPI_Op_create(commutative ? add : compose, commutative, &t->op);
    if (getenv("BLOCKING_USER_OPS")) /* where the host would get the others, and crash on some */
        t->variant -= t->variant % 3;
    gap = layout == 3;
    if (layout) {
        MPI_Type_vector(2, 1, 1 + gap, MPI_INT, &pair);
        MPI_Type_create_resized(pair, 0, (layout + 1) * (MPI_Aint)sizeof(int), &number.type);
        MPI_Type_commit(&number.type);
        MPI_Type_free(&pair);
    }
    return number;
}

static size_t second_offset(struct number n)
{
    if (n.traits == USERS)
        return (size_t)(1 + gap) * sizeof(int);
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

/* The hosts may use the rest of a buffer as scratch. Strata may not, nor any gap in an element. */
static bool only_results_differ(struct arena after, struct arena before, int results,
                                struct number n)
{
    size_t start = before.size / 4 * 3, extent = (size_t)extent_of(n.type);
    size_t second = n.second ? second_offset(n) : 0, end = second + (n.second ? n.second->size : 0);
    for (size_t at = 0; at < before.size; at++) {
        if (after.bytes[at] == before.bytes[at])
            continue;
        size_t part = (at - start) % extent;
        if (at < start || at >= start + results * extent ||
            (part >= n.first->size && (part < second || part >= end)))
            return false;
    }
    return true;
}

/* MPICH 4.0 fails some reductions in place, and scatters an ordered one wrongly if its type has
 * gaps. Intel MPI crashes on some with a null output. */
static void reduce_by_host(struct trial t, int inputs, int results)
{
    size_t extent = (size_t)extent_of(t.recv.type), first = 0;
    char *room = zeroed(2 * (size_t)inputs, extent), *whole = room + inputs * extent;
    void *out = t.recv.base;
    bool scatters = t.collective >= REDUCE_SCATTER_BLOCK;
    for (int i = 0; i < rank_in(t.comm); i++)
        first += t.collective == REDUCE_SCATTER ? t.recv.counts[i] : t.recv.count;
    if (t.send.base == MPI_IN_PLACE)
        t.send.base = memcpy(room, out, inputs * extent);
    if (scatters || !out)
        t.recv.base = whole;
    if (scatters) {
        t.collective = ALLREDUCE;
        t.recv.count = inputs;
    }
    issue(&t, true);
    if (scatters)
        memcpy(out, whole + first * extent, results * extent);
    free(room);
}

/* Returns how many elements go in, and sets how many come out on this rank. */
static int choose_counts(struct trial *t, int *results)
{
    int rank = rank_in(t->comm), ranks = size_of(t->comm), sum = 0;
    int count = t->recv.count = common_length(MOST_GRAINS * GRAIN);
    for (int i = 0; i < MOST_RANKS; i++) {
        t->recv.counts[i] = common(4) ? common(count + 1) : 0;
        sum += i < ranks ? t->recv.counts[i] : 0;
    }
    bool none = t->collective == REDUCE ? rank != t->root : t->collective == EXSCAN && rank == 0;
    *results = none ? 0 : t->collective == REDUCE_SCATTER ? t->recv.counts[rank] : count;
    return t->collective == REDUCE_SCATTER         ? sum
           : t->collective == REDUCE_SCATTER_BLOCK ? count * ranks
                                                   : count;
}

bool reduces_alike(struct trial *t)
{
    struct number number =
        common(4) || getenv("SAFE_FOR_HOST") ? common_number() : choose_user_op(t);
    int trait = number.traits == USERS ? USERS : choose_op(t, number);
    int results, inputs = choose_counts(t, &results);
    bool in_place = !common(3), away = t->collective == REDUCE && rank_in(t->comm) != t->root;
    size_t extent = (size_t)extent_of(number.type);
    struct arena arena = make_arena(inputs * extent);
    t->send.base = in_place && !away ? MPI_IN_PLACE : send_base(arena);
    t->recv.base = away ? NULL : recv_base(arena);
    t->recv.type = number.type;
    fill_numbers(in_place && !away ? recv_base(arena) : send_base(arena), inputs, number, trait);
    struct arena after = run_strata(t, arena);
    bool alike = only_results_differ(after, arena, results, number);
    reduce_by_host(*t, inputs, results);
    alike = alike && same_numbers(recv_base(after), recv_base(arena), results, number);
    if (trait == USERS)
        MPI_Op_free(&t->op);
    if (trait == USERS && number.type != MPI_2INT)
        MPI_Type_free(&number.type);
    free(after.bytes);
    free(arena.bytes);
    return alike;
}
