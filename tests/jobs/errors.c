/* Failures that the other job tests never meet, and how they are reported. */
#include "base/log.h"
#include "support/job.h"
#include "support/unit.h"

#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

TEST(test_each_status_has_its_own_name)
{
    for (strata_status a = STRATA_OK; a <= STRATA_ERR_PEER_DIED + 1; a++)
        for (strata_status b = STRATA_OK; b < a; b++)
            assert_string_not_equal(strata_status_name(a), strata_status_name(b));
    assert_string_equal(strata_status_name(STRATA_ERR_MISMATCH), "mismatch");
    assert_string_equal(strata_status_name((strata_status)-1), "unknown status");
}

static void warn_into_a_pipe(struct rank *self)
{
    char text[64] = "";
    int ends[2], real = dup(STDERR_FILENO);
    CHECK(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
    strata_set_log_handler(NULL, NULL);
    log_message(STRATA_LOG_WARNING, "from rank %d", self->rank);
    CHECK(dup2(real, STDERR_FILENO) >= 0 && read(ends[0], text, sizeof text - 1) > 0);
    CHECK(strcmp(text, "strata: from rank 0\n") == 0);
}

TEST(test_warnings_go_to_standard_error) { RUN_JOB(warn_into_a_pipe, .ranks = 1); }

static void overflow_by_adding(struct rank *self)
{
    const size_t counts[] = {PTRDIFF_MAX, 1};
    char data[1];
    CHECK_STATUS(strata_allgatherv(self->world, STRATA_IN_PLACE, data, counts, NULL, STRATA_BYTE),
                 STRATA_ERR_ARGUMENT);
    CHECK_ERROR_SAYS("block of rank 1");
}

TEST(test_blocks_too_long_only_together) { RUN_JOB(overflow_by_adding, .ranks = 2); }

static void claim_the_root(struct rank *self)
{
    int claimants = *(const int *)self->context;
    int32_t value = self->rank;
    int root = self->rank < claimants ? STRATA_ROOT_HERE : STRATA_ROOT_UNKNOWN;
    CHECK_STATUS(strata_broadcast(self->world, &value, 1, STRATA_INT32, root), STRATA_ERR_MISMATCH);
    CHECK_ERROR_SAYS(claimants ? "2 ranks passed STRATA_ROOT_HERE"
                               : "0 ranks passed STRATA_ROOT_HERE");
    CHECK_EQUAL(value, self->rank);
    CHECK(rank_barrier(self));
    strata_finalize(self->world);
    self->world = NULL;
}

TEST(test_no_root_or_two)
{
    RUN_JOB(claim_the_root, .ranks = 3, .context = &(int){0});
    RUN_JOB(claim_the_root, .layout = "1+2", .context = &(int){2});
}

/* Growing a file past this limit raises SIGXFSZ, and shared memory is a file. */
static void limit_file_size(struct rank *self)
{
    struct rlimit former;
    strata_team *team;
    strata_status status = STRATA_OK;
    CHECK(getrlimit(RLIMIT_FSIZE, &former) == 0);
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, former.rlim_max}) == 0);
    for (int teams = 0; teams < 100 && status == STRATA_OK; teams++)
        status = strata_team_dup(self->world, NULL, &team);
    CHECK(setrlimit(RLIMIT_FSIZE, &former) == 0);
    CHECK_STATUS(status, STRATA_ERR_RESOURCE);
    CHECK_ERROR_SAYS("shared memory");
    CHECK_OK(strata_team_dup(self->world, NULL, &team));
    CHECK_OK(strata_barrier(team));
}

TEST(test_limit_on_file_size) { RUN_JOB(limit_file_size, .ranks = 3); }

TEST_MAIN(cmocka_unit_test(test_each_status_has_its_own_name),
          cmocka_unit_test(test_warnings_go_to_standard_error),
          cmocka_unit_test(test_blocks_too_long_only_together),
          cmocka_unit_test(test_no_root_or_two), cmocka_unit_test(test_limit_on_file_size))
