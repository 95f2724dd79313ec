/* Times the reduction kernels beside memcpy, in cache, in memory and from another core's cache.
 *
 * Usage: kernels [OP]     where OP is a name such as sum (the default) or max */
#include "base/util.h"
#include "op/op.h"

#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KIB = 1024, LARGEST = 64 * KIB * KIB, REMOTE = 16 * KIB, INPUTS = 4, TRIALS = 15 };

/* Buffers a power of two apart would compete for the same cache sets. */
enum { STRIDE = LARGEST + 13 * CACHE_LINE };

struct work {
    const struct op_reducer *reducer; /* NULL for a copy */
    size_t inputs;
    bool streaming;
};

static char *buffers[INPUTS + 1]; /* the last is the output */

/* Odd asks the other core to rewrite the first input; it answers with the next even number. */
static alignas(CACHE_LINE) atomic_long turn;

static void *rewrite_on_request(void *unused)
{
    for (long seen; (seen = atomic_load(&turn)) >= 0;) {
        if (seen % 2) {
            memcpy(buffers[0], buffers[INPUTS - 1], REMOTE);
            atomic_store(&turn, seen + 1);
        }
    }
    return unused;
}

static double seconds_each(struct work work, size_t bytes, size_t repeats)
{
    const void *in[INPUTS] = {buffers[0], buffers[1], buffers[2], buffers[3]};
    size_t count = work.reducer ? bytes / work.reducer->element_bytes : 0;
    double start = seconds_now();
    for (size_t i = 0; i < repeats; i++) {
        if (work.reducer && !work.streaming)
            op_fold(work.reducer, buffers[INPUTS], in, work.inputs, count);
        else if (work.reducer)
            op_fold_streaming(work.reducer, buffers[INPUTS], in, work.inputs, count);
        else if (work.streaming)
            op_copy(buffers[INPUTS], in[0], bytes, OP_TO_MEMORY);
        else
            memcpy(buffers[INPUTS], in[0], bytes);
        atomic_signal_fence(memory_order_seq_cst);
    }
    return (seconds_now() - start) / (double)repeats;
}

static int compare_times(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median_seconds(struct work work, size_t bytes, bool remote)
{
    double times[TRIALS];
    for (int i = 0; i < TRIALS; i++) {
        long asked = remote ? atomic_fetch_add(&turn, 1) + 1 : -1;
        while (remote && atomic_load(&turn) == asked)
            continue;
        times[i] = seconds_each(work, bytes, remote ? 1 : 1 + KIB * KIB / (bytes + 64));
    }
    qsort(times, TRIALS, sizeof *times, compare_times);
    return times[TRIALS / 2];
}

/* Keeps this thread on the first CPU of `allowed`, and starts the writer on the last. */
static bool start_writer(pthread_t *writer, const cpu_set_t *allowed)
{
    cpu_set_t first, last;
    pthread_attr_t attributes;
    CPU_ZERO(&first);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, allowed))
            continue;
        if (!CPU_COUNT(&first))
            CPU_SET(cpu, &first);
        CPU_ZERO(&last);
        CPU_SET(cpu, &last);
    }
    if (CPU_COUNT(allowed) < 2 || sched_setaffinity(0, sizeof first, &first))
        return false;
    atomic_store(&turn, 0);
    pthread_attr_init(&attributes);
    pthread_attr_setaffinity_np(&attributes, sizeof last, &last);
    int error = pthread_create(writer, &attributes, rewrite_on_request, NULL);
    pthread_attr_destroy(&attributes);
    return !error;
}

static void print_row(const char *name, const char *component, struct work work,
                      const cpu_set_t *allowed)
{
    double gigabytes = (double)(work.inputs + 1) * 1e-9;
    size_t smallest = max_size(8, work.reducer ? work.reducer->element_bytes : 0);
    pthread_t writer;
    printf("%-22s %-8s %6zu", name, component, work.inputs);
    printf(" %7.1f", 1e9 * median_seconds(work, smallest, false));
    printf(" %7.1f", 1e9 * median_seconds(work, 256, false));
    printf(" %8.1f", gigabytes * REMOTE / median_seconds(work, REMOTE, false));
    if (start_writer(&writer, allowed)) {
        printf(" %8.1f", gigabytes * REMOTE / median_seconds(work, REMOTE, true));
        atomic_store(&turn, -1);
        pthread_join(writer, NULL);
    } else {
        printf(" %8s", "-");
    }
    printf(" %8.1f", gigabytes * LARGEST / median_seconds(work, LARGEST, false));
    work.streaming = true;
    printf(" %8.1f\n", gigabytes * LARGEST / median_seconds(work, LARGEST, false));
}

int main(int argc, char **argv)
{
    strata_op op = STRATA_SUM;
    while (argc > 1 && op <= STRATA_AVERAGE && strcmp(argv[1], op_name(op)))
        op++;
    if (op > STRATA_AVERAGE || argc > 2) {
        fprintf(stderr, "usage: kernels [sum|product|min|max|bit_and|logical_or|minloc|...]\n");
        return 2;
    }
    cpu_set_t allowed;
    char *memory = aligned_alloc(CACHE_LINE, (INPUTS + 1) * (size_t)STRIDE);
    if (!memory || sched_getaffinity(0, sizeof allowed, &allowed)) {
        perror("kernels");
        free(memory);
        return 1;
    }
    memset(memory, 0xbc, (INPUTS + 1) * (size_t)STRIDE); /* a normal number in every format */
    for (size_t i = 0; i <= INPUTS; i++)
        buffers[i] = memory + i * STRIDE;

    printf("%s: ns for small folds, then GB/s read and written; medians of %d\n", op_name(op),
           TRIALS);
    printf("%-22s %-8s %6s %7s %7s %8s %8s %8s %8s\n", "type", "kernel", "inputs", "8 B", "256 B",
           "16 KiB", "remote", "64 MiB", "streamed");
    print_row("memcpy", "", (struct work){NULL, 1, false}, &allowed);
    for (strata_type type = STRATA_BYTE; strata_type_size(type); type++) {
        struct op_reducer reducer;
        if (op_resolve(op, type, &reducer) != STRATA_OK)
            continue;
        for (size_t inputs = 2; inputs <= (type == STRATA_FLOAT32 ? INPUTS : 2); inputs += 2)
            print_row(op_type_name(type), op_component(op, type),
                      (struct work){&reducer, inputs, false}, &allowed);
    }
    free(memory);
    return 0;
}
