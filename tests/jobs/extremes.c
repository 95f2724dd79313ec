/* Buffers past 2 GiB, and teams with more ranks than the call has elements. */
#include "support/job.h"
#include "support/trial.h"
#include "support/unit.h"

#include <sys/mman.h>
#include <unistd.h>

#define GIB ((size_t)1 << 30)

static void need_memory(size_t bytes)
{
    if ((size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE) > bytes * 3 / 2)
        return;
    print_message("skipped: it needs %zu GiB of memory\n", bytes / GIB);
    skip();
}

/* Word i holds first + i * step. */
static uint32_t *ramp(size_t count, uint32_t first, uint32_t step)
{
    uint32_t *words =
        mmap(NULL, count * 4, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(words != MAP_FAILED);
    madvise(words, count * 4, MADV_HUGEPAGE);
    for (size_t i = 0; step && i < count; i++)
        words[i] = first + (uint32_t)i * step;
    return words;
}

static void check_ramp(const uint32_t *words, size_t count, uint32_t step)
{
    for (size_t i = 0; i < count; i++)
        if (words[i] != (uint32_t)i * step)
            CHECK_FAIL("element %zu is %u, not %u", i, words[i], (uint32_t)i * step);
}

static void broadcast_and_sum(struct rank *self)
{
    size_t count = GIB / 2 + 3;
    uint32_t *data = ramp(count, 0, self->rank == 1);
    CHECK_OK(strata_broadcast(self->world, data, count, STRATA_INT32, 1));
    check_ramp(data, count, 1);
    CHECK_OK(strata_allreduce(self->world, STRATA_IN_PLACE, data, count, STRATA_INT32, STRATA_SUM));
    check_ramp(data, count, self->ranks);
}

TEST(test_broadcast_and_sum_past_2_gib)
{
    need_memory(6 * GIB);
    RUN_JOB(broadcast_and_sum, .layout = "2+1", .seconds = 280);
}

static void gather_gibibytes(struct rank *self)
{
    size_t count = GIB / 4;
    uint32_t *mine = ramp(count, self->rank * count, 1);
    uint32_t *all = self->rank == 2 ? ramp(count * self->ranks, 0, 0) : NULL;
    CHECK_OK(strata_gather(self->world, mine, all, count, STRATA_INT32, 2));
    if (all)
        check_ramp(all, count * self->ranks, 1);
}

TEST(test_gather_past_4_gib)
{
    need_memory(8 * GIB);
    RUN_JOB(gather_gibibytes, .layout = "2x2", .seconds = 280);
}

/* Makes teams of the first ranks, of every `step`th size up to all of them. */
static void call_with_few_elements(struct rank *self)
{
    static const strata_collective collectives[] = {STRATA_ALLREDUCE, STRATA_REDUCE,
                                                    STRATA_BROADCAST};
    int step = *(const int *)self->context, members[JOB_MAX_RANKS];
    for (int r = 0; r < self->ranks; r++)
        members[r] = r;
    for (int size = self->ranks; size >= 2; size -= step) {
        const size_t counts[] = {1, size - 1, size};
        strata_team *team = NULL;
        if (self->rank < size)
            CHECK_OK(strata_team_create(self->world, members, size, 0, NULL, &team));
        for (int i = 0; team && i < 9; i++)
            trial_once(&(struct shape){size, collectives[i / 3], STRATA_INT64, STRATA_SUM,
                                       counts[i % 3], i % size, false, APART, false},
                       team);
        CHECK_OK(strata_team_free(team));
        CHECK(rank_barrier(self));
    }
}

TEST(test_few_elements)
{
    RUN_JOB(call_with_few_elements, .ranks = 130, .context = &(int){1}, .seconds = 280);
    RUN_JOB(call_with_few_elements, .layout = "13x3", .context = &(int){2}, .seconds = 280);
}

TEST_MAIN(cmocka_unit_test(test_broadcast_and_sum_past_2_gib),
          cmocka_unit_test(test_gather_past_4_gib), cmocka_unit_test(test_few_elements))
