/* OpenSHMEM's collectives on every active set of the job, which only the members call. */
#include "support/check.h"

#include <complex.h>
#include <shmem.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_PES = 8, LARGE = 20000, ROOM = 3 * MAX_PES * LARGE, UNTOUCHED = -1 };

struct set {
    int start, log_stride, size;
    int me; /* this PE's place in it */
};
#define ON(set) (set)->start, (set)->log_stride, (set)->size

static long *source, *target;
static void *work;

/* Each set has its own, since a PE may reach the next set while its members are in an earlier. */
static long (*sync_arrays)[SHMEM_SYNC_SIZE];
#define SYNC sync_arrays[0]

static long value(int place, long index) { return 1000000L * (place + 1) + index; }

/* After this, every member's buffers are ready and no earlier call still uses them. */
static void barrier(const struct set *set) { shmem_barrier(ON(set), sync_arrays[1]); }

static void fill(const struct set *set, long count)
{
    barrier(set);
    for (long i = 0; i <= count; i++) {
        source[i] = value(set->me, i);
        target[i] = UNTOUCHED;
    }
    barrier(set);
}

static void barrier_completes_puts(const struct set *set, long count)
{
    fill(set, count);
    int next = set->start + ((set->me + 1) % set->size << set->log_stride);
    shmem_long_put_nbi(target, source, count, next);
    barrier(set);
    for (long i = 0; i < count; i++)
        CHECK_EQUAL(target[i], value((set->me + set->size - 1) % set->size, i));
}

static void broadcast(const struct set *set, long count)
{
    for (int root = 0; root < set->size; root++) {
        fill(set, count);
        shmem_broadcast64(target, source, count, root, ON(set), SYNC);
        for (long i = 0; i <= count; i++) {
            CHECK_EQUAL(target[i], set->me == root || i == count ? UNTOUCHED : value(root, i));
            CHECK_EQUAL(source[i], value(set->me, i));
        }
    }
}

/* In the uneven form, every other member gives nothing. */
static long share(int place, long count, bool even) { return even || place % 2 ? count : 0; }

static void collect(const struct set *set, long count, bool even)
{
    fill(set, count * set->size);
    if (even)
        shmem_fcollect64(target, source, count, ON(set), SYNC);
    else
        shmem_collect32(target, source, 2 * share(set->me, count, even), ON(set), SYNC);
    const long *next = target;
    for (int place = 0; place < set->size; place++) {
        for (long i = 0; i < share(place, count, even); i++)
            CHECK_EQUAL(*next++, value(place, i));
    }
    CHECK_EQUAL(*next, UNTOUCHED);
}

static void alltoall(const struct set *set, long count, long target_stride, long source_stride)
{
    fill(set, 3 * count * set->size);
    shmem_alltoalls64(target, source, target_stride, source_stride, count, ON(set), SYNC);
    for (long i = 0; i < count * set->size * target_stride; i++) {
        long element = i / target_stride;
        long sent = value(element / count, (set->me * count + element % count) * source_stride);
        CHECK_EQUAL(target[i], i % target_stride ? UNTOUCHED : sent);
    }
}

static void sum_in_place(const struct set *set, long count)
{
    fill(set, count);
    shmem_long_sum_to_all(source, source, (int)count, ON(set), work, SYNC);
    for (long i = 0; i < count; i++)
        CHECK_EQUAL(source[i], 500000L * set->size * (set->size + 1) + i * set->size);
}

/* Has both signs, and keeps every product exact in every type. */
static int operand(int place) { return place % 2 ? -1 - place % 3 : 2 + place % 3; }

#define CHECK_REDUCTION(name, type, scale, combined)                                               \
    do {                                                                                           \
        type a = operand(0) * (scale);                                                             \
        for (int place = 1; place < set->size; place++) {                                          \
            type b = operand(place) * (scale);                                                     \
            a = combined;                                                                          \
        }                                                                                          \
        *(type *)source = operand(set->me) * (scale);                                              \
        barrier(set);                                                                              \
        shmem_##name##_to_all((type *)target, (type *)source, 1, ON(set), work, SYNC);             \
        CHECK(*(type *)target == a);                                                               \
        barrier(set);                                                                              \
    } while (0)
#define CHECK_ARITHMETIC(name, type, scale)                                                        \
    CHECK_REDUCTION(name##_sum, type, scale, a + b);                                               \
    CHECK_REDUCTION(name##_prod, type, scale, (a * b))
#define CHECK_REAL(name, type)                                                                     \
    CHECK_ARITHMETIC(name, type, 1);                                                               \
    CHECK_REDUCTION(name##_min, type, 1, a < b ? a : b);                                           \
    CHECK_REDUCTION(name##_max, type, 1, a > b ? a : b)
#define CHECK_INTEGER(name, type)                                                                  \
    CHECK_REAL(name, type);                                                                        \
    CHECK_REDUCTION(name##_and, type, 1, (a & b));                                                 \
    CHECK_REDUCTION(name##_or, type, 1, a | b);                                                    \
    CHECK_REDUCTION(name##_xor, type, 1, a ^ b)

static void every_reduction(const struct set *set)
{
    CHECK_INTEGER(short, short);
    CHECK_INTEGER(int, int);
    CHECK_INTEGER(long, long);
    CHECK_INTEGER(longlong, long long);
    CHECK_REAL(float, float);
    CHECK_REAL(double, double);
    CHECK_REAL(longdouble, long double);
    CHECK_ARITHMETIC(complexf, float complex, 1 + I);
    CHECK_ARITHMETIC(complexd, double complex, 1 + I);
}

/* OpenSHMEM allows null buffers where there are no elements. */
static void null_buffers(const struct set *set)
{
    shmem_broadcast64(NULL, NULL, 0, 0, ON(set), SYNC);
    barrier(set);
    shmem_fcollect64(NULL, NULL, 0, ON(set), SYNC);
    barrier(set);
    shmem_collect64(NULL, NULL, 0, ON(set), SYNC);
    barrier(set);
    shmem_alltoall64(NULL, NULL, 0, ON(set), SYNC);
    barrier(set);
    shmem_long_sum_to_all(NULL, NULL, 0, ON(set), work, SYNC);
}

static void every_collective(const struct set *set, long count)
{
    check_doing("%ld elements on %d PEs from %d, %d apart", count, set->size, set->start,
                1 << set->log_stride);
    barrier_completes_puts(set, count);
    broadcast(set, count);
    collect(set, count, true);
    collect(set, count, false);
    alltoall(set, count, 1, 1);
    alltoall(set, count % 100, 3, 2);
    sum_in_place(set, count);
}

static void run_on(struct set set)
{
    int distance = shmem_my_pe() - set.start;
    set.me = distance >> set.log_stride;
    if (distance >= 0 && distance % (1 << set.log_stride) == 0 && set.me < set.size) {
        null_buffers(&set);
        every_collective(&set, 0);
        every_collective(&set, 3);
        if (set.start == 0)
            every_collective(&set, LARGE);
        if (set.size == shmem_n_pes())
            every_reduction(&set);
        barrier(&set);
    }
    sync_arrays += 2;
}

static void mismatch(void)
{
    (shmem_my_pe() ? shmem_long_sum_to_all : shmem_long_max_to_all)(target, source, 1, 0, 0,
                                                                    shmem_n_pes(), work, SYNC);
    puts("went on");
}

static void straggler(void)
{
    while (shmem_my_pe() == 1)
        pause();
    shmem_long_sum_to_all(target, source, 1, 0, 0, shmem_n_pes(), work, SYNC);
    puts("went on");
}

int main(int argc, char **argv)
{
    shmem_init();
    int pes = shmem_n_pes();
    check_as_rank(shmem_my_pe(), NULL);
    CHECK(pes <= MAX_PES);
    enum { SYNC_WORDS = 2 * MAX_PES * MAX_PES * MAX_PES * SHMEM_SYNC_SIZE };
    long *sync_words = shmem_malloc(SYNC_WORDS * sizeof(long));
    for (int i = 0; i < SYNC_WORDS; i++)
        sync_words[i] = SHMEM_SYNC_VALUE;
    sync_arrays = (void *)sync_words;
    source = shmem_align(_Alignof(long double), (ROOM + 1) * sizeof *source);
    target = shmem_align(_Alignof(long double), (ROOM + 1) * sizeof *target);
    work = shmem_malloc(ROOM * sizeof(long));
    if (argc > 1 && strcmp(argv[1], "mismatch") == 0)
        mismatch();
    if (argc > 1 && strcmp(argv[1], "straggler") == 0)
        straggler();

    for (int start = 0; start < pes; start++) {
        for (int log_stride = 0; 1 << log_stride < pes; log_stride++) {
            for (int size = 1; start + ((size - 1) << log_stride) < pes; size++)
                run_on((struct set){start, log_stride, size, 0});
        }
    }
    shmem_finalize();
    return 0;
}
