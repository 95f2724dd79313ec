/* Small scenarios that have broken other collective libraries, with their answers written out. */
#include "support/unit.h"
#include "support/venue.h"

#include <string.h>

static bool succeeds_on_map(const char *map, rank_fn *function)
{
    struct venue venue;
    venue_map(&venue, map);
    return job_succeeds(&venue.job, function);
}

static void sum_ranks(struct rank *self)
{
    int32_t mine = self->rank + 1, sum = 0;
    CHECK_OK(strata_allreduce(self->world, &mine, &sum, 1, STRATA_INT32, STRATA_SUM));
    CHECK_EQUAL(sum, *(const int *)self->context);
}

TEST(test_uneven_nodes)
{
    RUN_JOB(sum_ranks, .layout = "3+2", .context = &(int){15});
    RUN_JOB(sum_ranks, .layout = "1+4", .context = &(int){15});
    RUN_JOB(sum_ranks, .layout = "2+1+3", .context = &(int){21});
}

TEST(test_odd_bindings)
{
    RUN_JOB(sum_ranks, .ranks = 4, .context = &(int){10}, .synthetic = "package:2 core:2 pu:1",
            .placement = "[placement]\nversion = 1\n[locations]\n"
                         "0 = core:0\n1 = core:1+core:2\n2 = core:3\n3 = unbound\n");
}

static void gather_copies(struct rank *self)
{
    static const size_t counts[] = {1, 2, 3, 4};
    static const int32_t want[] = {0, 1, 1, 2, 2, 2, 3, 3, 3, 3};
    int32_t mine[] = {self->rank, self->rank, self->rank, self->rank}, all[10] = {-1};
    CHECK_EQUAL(strata_team_nodes(self->world), 2);
    CHECK_OK(strata_gatherv(self->world, mine, self->rank + 1, all, counts, NULL, STRATA_INT32, 0));
    CHECK(self->rank != 0 || memcmp(all, want, sizeof want) == 0);
}

static void gather_ranks(struct rank *self)
{
    static const int32_t want[] = {0, 1, 2, 3, 4, 5};
    int32_t mine = self->rank, all[6] = {-1};
    CHECK_OK(strata_gather(self->world, &mine, all, 1, STRATA_INT32, 0));
    CHECK(self->rank != 0 || memcmp(all, want, sizeof want) == 0);
}

TEST(test_irregular_maps)
{
    assert_true(succeeds_on_map("ABBA", gather_copies));
    assert_true(succeeds_on_map("ABCABC", gather_ranks));
}

static void reduce_in_place(struct rank *self)
{
    static double data[4096];
    for (int root = 0; root < self->ranks; root++) {
        bool here = self->rank == root;
        for (size_t i = 0; i < COUNT_OF(data); i++)
            data[i] = self->rank + 1;
        CHECK_OK(strata_reduce(self->world, here ? STRATA_IN_PLACE : data, here ? data : NULL,
                               COUNT_OF(data), STRATA_FLOAT64, STRATA_SUM, root));
        for (size_t i = 0; i < COUNT_OF(data); i++)
            CHECK(data[i] == (here ? 10.0 : self->rank + 1));
    }
}

TEST(test_in_place_at_each_root) { RUN_JOB(reduce_in_place, .layout = "2x2"); }

static void append_digits(const void *left, void *right, size_t count, strata_type type,
                          void *context)
{
    (void)context;
    CHECK_EQUAL(type, STRATA_INT64);
    for (size_t i = 0; i < count; i++) {
        int64_t *digits = (int64_t *)right + i, shift = 10;
        while (shift <= *digits)
            shift *= 10;
        *digits += ((const int64_t *)left)[i] * shift;
    }
}

static void reduce_digits(struct rank *self)
{
    static const int64_t prefixes[] = {-1, 1, 12, 123, 1234};
    int64_t digit = self->rank + 1, digits[] = {digit, digit, digit, digit}, result;
    strata_op append;
    CHECK_OK(strata_op_create(append_digits, NULL, false, &append));
    for (int root = 0; root < self->ranks; root++) {
        result = -1;
        CHECK_OK(strata_reduce(self->world, &digit, &result, 1, STRATA_INT64, append, root));
        CHECK_EQUAL(result, self->rank == root ? 1234 : -1);
    }
    CHECK_OK(strata_allreduce(self->world, &digit, &result, 1, STRATA_INT64, append));
    CHECK_EQUAL(result, 1234);
    result = -1;
    CHECK_OK(strata_exscan(self->world, &digit, &result, 1, STRATA_INT64, append));
    CHECK_EQUAL(result, prefixes[self->rank]);
    CHECK_OK(strata_scan(self->world, &digit, &result, 1, STRATA_INT64, append));
    CHECK_EQUAL(result, prefixes[self->rank + 1]);
    CHECK_OK(strata_reduce_scatter(self->world, digits, &result, 1, STRATA_INT64, append));
    CHECK_EQUAL(result, 1234);
    CHECK_OK(strata_op_free(append));
}

TEST(test_operand_order)
{
    assert_true(succeeds_on_map("ABAB", reduce_digits));
    RUN_JOB(reduce_digits, .layout = "2x2");
    RUN_JOB(reduce_digits, .ranks = 4);
}

static void sum_cancelling_floats(struct rank *self)
{
    static const double operands[] = {1e16, 1, -1e16, 1};
    static double data[40000];
    uint64_t *hashes = self->shared;
    for (size_t count = 1; count <= COUNT_OF(data); count *= 200) {
        for (size_t i = 0; i < count; i++)
            data[i] = operands[(self->rank + i) % 4];
        CHECK_OK(strata_allreduce(self->world, data, data, count, STRATA_FLOAT64, STRATA_SUM));
        CHECK(data[0] >= 0 && data[0] <= 2);
        hashes[self->rank] = hash_bytes(hashes[self->rank], data, count * sizeof *data);
    }
    CHECK(rank_barrier(self));
    CHECK(hashes[self->rank] == hashes[0]);
}

TEST(test_same_bits_on_all_ranks)
{
    RUN_JOB(sum_cancelling_floats, .ranks = 4);
    RUN_JOB(sum_cancelling_floats, .layout = "4x1");
    RUN_JOB(sum_cancelling_floats, .layout = "1+3");
    assert_true(succeeds_on_map("ABAB", sum_cancelling_floats));
}

static void sum_bytes(struct rank *self)
{
    _Alignas(64) uint8_t in[256], out[256];
    memset(in, self->rank ? 100 : 200, sizeof in);
    for (size_t count = 1; count <= 130; count++)
        for (size_t offset = 0; offset < 64; offset++) {
            memset(out, 7, sizeof out);
            CHECK_OK(strata_allreduce(self->world, in + 63 - offset, out + offset, count,
                                      STRATA_UINT8, STRATA_SUM));
            for (size_t i = 0; i < sizeof out; i++)
                CHECK_EQUAL(out[i], i >= offset && i < offset + count ? 44 : 7);
        }
}

TEST(test_bytes_wrap_at_any_length_and_offset) { RUN_JOB(sum_bytes, .ranks = 2); }

static void collect_with_empty_blocks(struct rank *self)
{
    static const int32_t given[4][2] = {{0}, {10, 11}, {0}, {30}}, want[] = {10, 11, 30, -1};
    static const size_t lengths[] = {0, 2, 0, 1};
    int32_t all[] = {-1, -1, -1, -1};
    size_t counts[4];
    CHECK_OK(strata_collect(self->world, given[self->rank], lengths[self->rank], all, 4, counts,
                            STRATA_INT32));
    CHECK(memcmp(all, want, sizeof want) == 0);
    CHECK(memcmp(counts, lengths, sizeof lengths) == 0);
}

TEST(test_empty_blocks)
{
    RUN_JOB(collect_with_empty_blocks, .ranks = 4);
    RUN_JOB(collect_with_empty_blocks, .layout = "1+3");
}

static void restart_gather(struct rank *self)
{
    int32_t mine = -77, all[4] = {-77};
    strata_request *request;
    CHECK_OK(strata_prepare(
        self->world,
        &STRATA_CALL(STRATA_GATHER, .in = &mine, .out = all, .count = 1, .type = STRATA_INT32),
        &request));
    for (int k = 0; k < 100; k++) {
        mine = 100 * k + self->rank;
        CHECK_OK(strata_start(request));
        CHECK_OK(strata_wait(request));
        for (int r = 0; self->rank == 0 && r < self->ranks; r++)
            CHECK_EQUAL(all[r], 100 * k + r);
    }
    CHECK_OK(strata_request_free(request));
}

TEST(test_persistent_call_reads_at_each_start) { RUN_JOB(restart_gather, .layout = "2x2"); }

TEST_MAIN(cmocka_unit_test(test_uneven_nodes), cmocka_unit_test(test_odd_bindings),
          cmocka_unit_test(test_irregular_maps), cmocka_unit_test(test_in_place_at_each_root),
          cmocka_unit_test(test_operand_order), cmocka_unit_test(test_same_bits_on_all_ranks),
          cmocka_unit_test(test_bytes_wrap_at_any_length_and_offset),
          cmocka_unit_test(test_empty_blocks),
          cmocka_unit_test(test_persistent_call_reads_at_each_start))
