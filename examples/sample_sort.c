/* Sample sort: afterwards each rank holds a sorted run of keys, and the runs ascend with the rank.
 * The program fails unless the result is in order and holds the keys that it began with.
 *
 *     prterun -n 4 ./sample_sort
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strata.h>

enum { KEYS = 100000 /* on each rank, at first */, SAMPLES = 64 /* from each rank */ };

struct run {
    uint64_t *keys;
    size_t count;
};

static void check(strata_status status)
{
    if (status != STRATA_OK) {
        fprintf(stderr, "sample_sort: %s\n", strata_last_error());
        exit(1);
    }
}

static void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count + 1, size);
    if (!memory) {
        perror("sample_sort");
        exit(1);
    }
    return memory;
}

static int compare(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static uint64_t scramble(uint64_t word)
{
    for (int round = 0; round < 2; round++)
        word = (word ^ word >> 31) * UINT64_C(0x9e3779b97f4a7c15) + 1;
    return word;
}

/* Counts how many of this rank's sorted keys belong on each rank. */
static void partition(strata_team *team, struct run mine, size_t *counts)
{
    size_t ranks = (size_t)strata_team_size(team);
    uint64_t picked[SAMPLES], *samples = allocate(ranks * SAMPLES, sizeof *samples);
    for (size_t i = 0; i < SAMPLES; i++)
        picked[i] = mine.keys[i * mine.count / SAMPLES];
    check(strata_allgather(team, picked, samples, SAMPLES, STRATA_UINT64));
    qsort(samples, ranks * SAMPLES, sizeof *samples, compare);

    for (size_t i = 0, owner = 0; i < mine.count; i++) {
        while (owner + 1 < ranks && mine.keys[i] >= samples[(owner + 1) * SAMPLES])
            owner++;
        counts[owner]++;
    }
    free(samples);
}

static struct run sort(strata_team *team, struct run mine)
{
    size_t ranks = (size_t)strata_team_size(team);
    size_t *giving = allocate(ranks, sizeof *giving), *getting = allocate(ranks, sizeof *getting);
    qsort(mine.keys, mine.count, sizeof *mine.keys, compare);
    partition(team, mine, giving);
    check(strata_alltoall(team, giving, getting, 1, STRATA_OPAQUE(sizeof(size_t))));

    struct run sorted = {NULL, 0};
    for (size_t peer = 0; peer < ranks; peer++)
        sorted.count += getting[peer];
    sorted.keys = allocate(sorted.count, sizeof *sorted.keys);
    check(
        strata_alltoallv(team, mine.keys, giving, NULL, sorted.keys, getting, NULL, STRATA_UINT64));
    qsort(sorted.keys, sorted.count, sizeof *sorted.keys, compare);
    free(giving);
    free(getting);
    return sorted;
}

/* A checksum of everyone's keys that does not depend on their order. */
static uint64_t fingerprint(strata_team *team, struct run run)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < run.count; i++)
        sum += scramble(run.keys[i]);
    check(strata_allreduce(team, STRATA_IN_PLACE, &sum, 1, STRATA_UINT64, STRATA_SUM));
    return sum;
}

static bool is_sorted(strata_team *team, struct run run)
{
    uint64_t last = run.count > 0 ? run.keys[run.count - 1] : 0, before = 0;
    check(strata_exscan(team, &last, &before, 1, STRATA_UINT64, STRATA_MAX));
    bool sorted = true;
    for (size_t i = 0; i < run.count; before = run.keys[i++])
        sorted = sorted && before <= run.keys[i];
    check(strata_allreduce(team, STRATA_IN_PLACE, &sorted, 1, STRATA_BOOL, STRATA_LOGICAL_AND));
    return sorted;
}

int main(void)
{
    strata_team *world;
    check(strata_init(NULL, &world));
    int rank = strata_team_rank(world), ranks = strata_team_size(world);

    struct run start = {allocate(KEYS, sizeof(uint64_t)), KEYS};
    for (size_t i = 0; i < KEYS; i++)
        start.keys[i] = scramble((uint64_t)rank * KEYS + i);
    uint64_t expected = fingerprint(world, start);

    struct run sorted = sort(world, start);
    bool intact = fingerprint(world, sorted) == expected;
    bool right = is_sorted(world, sorted) && intact;

    uint64_t count = sorted.count, longest = 0;
    check(strata_reduce(world, &count, &longest, 1, STRATA_UINT64, STRATA_MAX, 0));
    if (rank == 0)
        printf("sample_sort: %ld keys on %d ranks, longest run %" PRIu64 ": %s\n",
               (long)ranks * KEYS, ranks, longest, right ? "sorted" : "WRONG");

    free(start.keys);
    free(sorted.keys);
    check(strata_finalize(world));
    return right ? 0 : 1;
}
