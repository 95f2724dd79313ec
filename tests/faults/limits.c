/* A rank that is short of descriptors or memory gives every rank an error that says so. */
#include "fault.h"
#include "support/unit.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

enum { EVERY_RANK = -1 };

struct limit {
    int rank, resource;
    rlim_t room; /* beyond what is in use */
    _Atomic int outcomes[3];
};

static rlim_t in_use(int resource)
{
    char pages[32] = "";
    rlim_t first_free = 0;
    while (resource == RLIMIT_NOFILE && fcntl((int)first_free, F_GETFD) >= 0)
        first_free++;
    if (resource != RLIMIT_AS)
        return first_free;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fgets(pages, sizeof pages, file));
    fclose(file);
    return strtoull(pages, NULL, 10) * (rlim_t)getpagesize();
}

/* Returns the former limit. */
static struct rlimit impose(const struct rank *self, const struct limit *limit)
{
    struct rlimit former;
    CHECK(getrlimit(limit->resource, &former) == 0);
    struct rlimit low = {in_use(limit->resource) + limit->room, former.rlim_max};
    if (limit->rank == self->rank || limit->rank == EVERY_RANK)
        CHECK(setrlimit(limit->resource, &low) == 0);
    return former;
}

static void live_within(struct rank *self)
{
    struct limit *limit = self->shared;
    struct rlimit former = impose(self, limit);
    strata_status status = start_rank(self);
    if (status == STRATA_OK) {
        status = sum_ranks(self->world, 1000);
        strata_status finalized = strata_finalize(self->world);
        status = status ? status : finalized;
    }
    CHECK(setrlimit(limit->resource, &former) == 0);
    if (status != STRATA_OK) {
        CHECK_STATUS(status, STRATA_ERR_RESOURCE);
        CHECK_ERROR_SAYS(limit->resource == RLIMIT_NOFILE ? "oo many open files" : "memory");
    }
    limit->outcomes[self->rank] = (int)status;
}

/* From no room at all, until there is enough. */
static void raise_limit(const char *layout, int rank, int resource, rlim_t step)
{
    struct limit limit = {.rank = rank, .resource = resource};
    for (bool failed = true; failed; limit.room += step + (step > 1 ? limit.room / 4 : 0)) {
        RUN_JOB(live_within, .ranks = 3, .layout = layout, .manual = true, .shared = &limit,
                .shared_bytes = sizeof limit);
        failed = limit.outcomes[0] != STRATA_OK;
        assert_true(failed || limit.room > 0);
        assert_int_equal(limit.outcomes[1], limit.outcomes[0]);
        assert_int_equal(limit.outcomes[2], limit.outcomes[0]);
    }
}

TEST(test_descriptors_at_start_up)
{
    for (int rank = 0; rank < 3; rank++) {
        raise_limit(NULL, rank, RLIMIT_NOFILE, 1);
        raise_limit("2+1", rank, RLIMIT_NOFILE, 1);
    }
}

TEST(test_memory_at_start_up)
{
    raise_limit(NULL, EVERY_RANK, RLIMIT_FSIZE, 1 << 20); /* the first to come makes the file */
    raise_limit(NULL, 1, RLIMIT_AS, 1 << 20);
    raise_limit("2+1", 0, RLIMIT_AS, 4 << 20);
}

/* Connections are made when they are first needed, and start-up needs none between ranks 1 and 3.
 */
static void make_a_pair_within(struct rank *self)
{
    int pair[] = {1, 3};
    strata_team *team;
    struct rlimit former = impose(self, self->context);
    if (self->rank % 2 == 1) {
        CHECK(strata_team_create(self->world, pair, 2, 0, NULL, &team) != STRATA_OK);
        CHECK_ERROR_SAYS("Too many open files");
    }
    CHECK(setrlimit(RLIMIT_NOFILE, &former) == 0);
    rank_barrier(self);
    CHECK_OK(sum_ranks(self->world, 1));
}

TEST(test_no_descriptor_for_a_new_team)
{
    RUN_JOB(make_a_pair_within, .layout = "4x1",
            .context = &(struct limit){.rank = 3, .resource = RLIMIT_NOFILE});
}

/* A rank that has no business with the short one may finish the first call. */
static void exchange_within(struct rank *self)
{
    enum { BLOCK = 100000 };
    static char in[4 * BLOCK], out[4 * BLOCK];
    struct rlimit former = impose(self, self->context);
    strata_alltoall(self->world, in, out, BLOCK, STRATA_BYTE);
    CHECK(strata_barrier(self->world) != STRATA_OK);
    CHECK_ERROR_SAYS("Too many open files");
    CHECK(setrlimit(RLIMIT_NOFILE, &former) == 0);
    CHECK(strata_finalize(self->world) != STRATA_OK);
    self->world = NULL;
}

TEST(test_no_descriptor_for_a_call)
{
    RUN_JOB(exchange_within, .layout = "4x1",
            .context = &(struct limit){.rank = 1, .resource = RLIMIT_NOFILE});
}

TEST_MAIN(cmocka_unit_test(test_descriptors_at_start_up), cmocka_unit_test(test_memory_at_start_up),
          cmocka_unit_test(test_no_descriptor_for_a_new_team),
          cmocka_unit_test(test_no_descriptor_for_a_call))
