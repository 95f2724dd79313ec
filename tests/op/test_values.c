/* Results worked out apart from the kernels, through the interface that the library uses. */
#include "base/util.h"
#include "op/op.h"
#include "op/scalar.h"
#include "support/unit.h"

#include <complex.h>
#include <math.h>
#include <stdalign.h>
#include <string.h>

static struct op_reducer resolve(strata_op op, strata_type type)
{
    struct op_reducer reducer;
    assert_true(op_resolve(op, type, &reducer) == STRATA_OK);
    return reducer;
}

/* Folds all but the last of `values`, which is the answer. Each is repeated along a buffer. */
static bool folds_to(strata_op op, strata_type type, const void *values, size_t bytes)
{
    enum { COUNT = 37, MOST_BYTES = 32, MOST_VALUES = 6 };
    unsigned char buffers[MOST_VALUES][COUNT * MOST_BYTES], out[COUNT * MOST_BYTES];
    const void *in[MOST_VALUES];
    struct op_reducer reducer = resolve(op, type);
    size_t size = reducer.element_bytes, inputs = bytes / size - 1;
    for (size_t i = 0; i <= inputs; i++) {
        in[i] = buffers[i];
        for (size_t j = 0; j < COUNT; j++)
            memcpy(buffers[i] + j * size, (const char *)values + i * size, size);
    }
    memset(out, 0xff, sizeof out);
    op_fold(&reducer, out, in, inputs, COUNT);
    op_divide(&reducer, out, COUNT, (int)inputs);
    return !memcmp(out, buffers[inputs], COUNT * size);
}

/* Static, so that the answer's padding is zero. */
#define FOLDS(op, type, c_type, ...)                                                               \
    do {                                                                                           \
        static const c_type values[] = {__VA_ARGS__};                                              \
        assert_true(folds_to(STRATA_##op, STRATA_##type, values, sizeof values));                  \
    } while (0)

#define INTEGER_TEST(name, type, c_type, lowest, highest)                                          \
    TEST(name)                                                                                     \
    {                                                                                              \
        FOLDS(SUM, type, c_type, highest, 1, lowest);                                              \
        FOLDS(SUM, type, c_type, 1, 2, 3, 4, 10);                                                  \
        FOLDS(PRODUCT, type, c_type, 2, 3, 7, 42);                                                 \
        FOLDS(PRODUCT, type, c_type, highest, highest, 1);                                         \
        FOLDS(MIN, type, c_type, 5, lowest, highest, lowest);                                      \
        FOLDS(MAX, type, c_type, 5, highest, lowest, highest);                                     \
        FOLDS(BIT_AND, type, c_type, 12, 10, 8);                                                   \
        FOLDS(BIT_OR, type, c_type, 12, 10, 14);                                                   \
        FOLDS(BIT_XOR, type, c_type, 12, 10, 6);                                                   \
        FOLDS(LOGICAL_AND, type, c_type, 4, (highest) / 2 + 1, 1);                                 \
        FOLDS(LOGICAL_AND, type, c_type, 4, 0, 2, 0);                                              \
        FOLDS(LOGICAL_OR, type, c_type, 0, (highest) / 2 + 1, 1);                                  \
        FOLDS(LOGICAL_OR, type, c_type, 0, 0, 0);                                                  \
        FOLDS(LOGICAL_XOR, type, c_type, 4, 2, 0);                                                 \
        FOLDS(LOGICAL_XOR, type, c_type, 4, 2, 0, 8, 1);                                           \
    }

INTEGER_TEST(int8, INT8, int8_t, INT8_MIN, INT8_MAX)
INTEGER_TEST(uint8, UINT8, uint8_t, 0, UINT8_MAX)
INTEGER_TEST(int16, INT16, int16_t, INT16_MIN, INT16_MAX)
INTEGER_TEST(uint16, UINT16, uint16_t, 0, UINT16_MAX)
INTEGER_TEST(int32, INT32, int32_t, INT32_MIN, INT32_MAX)
INTEGER_TEST(uint32, UINT32, uint32_t, 0, UINT32_MAX)
INTEGER_TEST(int64, INT64, int64_t, INT64_MIN, INT64_MAX)
INTEGER_TEST(uint64, UINT64, uint64_t, 0, UINT64_MAX)

#define REAL_TEST(name, type, c_type)                                                              \
    TEST(name)                                                                                     \
    {                                                                                              \
        FOLDS(SUM, type, c_type, 1.5, 2.25, 3.75);                                                 \
        FOLDS(SUM, type, c_type, 0x1p120, 1, -0x1p120, 1, 1); /* only from left to right */        \
        FOLDS(SUM, type, c_type, -0.0, -0.0, -0.0, -0.0);                                          \
        FOLDS(SUM, type, c_type, INFINITY, -INFINITY, NAN);                                        \
        FOLDS(PRODUCT, type, c_type, 1.5, -4, 0.25, -1.5);                                         \
        FOLDS(AVERAGE, type, c_type, 1, 2, 4.5, 2.5);                                              \
        FOLDS(MIN, type, c_type, 2, -3, 1, -3);                                                    \
        FOLDS(MAX, type, c_type, -2, -1, -3, -1);                                                  \
        FOLDS(MIN, type, c_type, 0.0, -0.0, 0.0, -0.0);                                            \
        FOLDS(MAX, type, c_type, -0.0, 0.0, -0.0, 0.0);                                            \
        FOLDS(MIN, type, c_type, 1, -NAN, -INFINITY, NAN);                                         \
        FOLDS(MAX, type, c_type, 1, -NAN, INFINITY, NAN);                                          \
    }

REAL_TEST(float32, FLOAT32, float)
REAL_TEST(float64, FLOAT64, double)
REAL_TEST(long_double, LONG_DOUBLE, long double)
REAL_TEST(float128, FLOAT128, binary128)

TEST(float128_has_113_bits)
{
    struct words {
        uint64_t low, high;
    };
    const uint64_t one = UINT64_C(0x3fff) << 48, two = UINT64_C(0x4000) << 48;
    const struct words sum[] = {{2, one}, {4, one}, {3, two}},
                       max[] = {{1, one}, {2, one}, {2, one}};
    assert_true(folds_to(STRATA_SUM, STRATA_FLOAT128, sum, sizeof sum));
    assert_true(folds_to(STRATA_MAX, STRATA_FLOAT128, max, sizeof max));
}

TEST(float16)
{
    FOLDS(SUM, FLOAT16, uint16_t, 0x3c00, 0x4000, 0x4200);         /* 1 + 2 */
    FOLDS(SUM, FLOAT16, uint16_t, 0x6800, 0x3c00, 0x6800);         /* 2048 + 1 ties down */
    FOLDS(SUM, FLOAT16, uint16_t, 0x6801, 0x3c00, 0x6802);         /* 2050 + 1 ties up */
    FOLDS(SUM, FLOAT16, uint16_t, 0x6800, 0x3c00, 0x3c00, 0x6801); /* rounded only once */
    FOLDS(SUM, FLOAT16, uint16_t, 0x7bff, 0x4c00, 0x7c00);         /* 65504 + 16 overflows */
    FOLDS(SUM, FLOAT16, uint16_t, 0x7bff, 0x7bff, 0xfbff, 0x7bff); /* but not on the way */
    FOLDS(SUM, FLOAT16, uint16_t, 0x03ff, 0x0001, 0x0400);         /* out of the subnormals */
    FOLDS(SUM, FLOAT16, uint16_t, 0xfc01, 0x3c00, 0x7e00);
    FOLDS(PRODUCT, FLOAT16, uint16_t, 0x8001, 0x3800, 0x8000); /* half of the least ties to -0 */
    FOLDS(PRODUCT, FLOAT16, uint16_t, 0x0003, 0x3800, 0x0002);
    FOLDS(MIN, FLOAT16, uint16_t, 0xbc00, 0xc000, 0x3c00, 0xc000);
    FOLDS(MAX, FLOAT16, uint16_t, 0x8000, 0x0000, 0xbc00, 0x0000);
    FOLDS(AVERAGE, FLOAT16, uint16_t, 0x3c00, 0x4000, 0x3e00);
}

TEST(bfloat16)
{
    FOLDS(SUM, BFLOAT16, uint16_t, 0x3f80, 0x4000, 0x4040);         /* 1 + 2 */
    FOLDS(SUM, BFLOAT16, uint16_t, 0x4380, 0x3f80, 0x4380);         /* 256 + 1 ties down */
    FOLDS(SUM, BFLOAT16, uint16_t, 0x4381, 0x3f80, 0x4382);         /* 258 + 1 ties up */
    FOLDS(SUM, BFLOAT16, uint16_t, 0x4380, 0x3f80, 0x3f80, 0x4381); /* rounded only once */
    FOLDS(SUM, BFLOAT16, uint16_t, 0xffff, 0x3f80, 0x7fc0);
    FOLDS(PRODUCT, BFLOAT16, uint16_t, 0x4040, 0xc000, 0xc0c0);
    FOLDS(MIN, BFLOAT16, uint16_t, 0x0000, 0x8000, 0x8000);
    FOLDS(MAX, BFLOAT16, uint16_t, 0xbf80, 0xc000, 0xbf80);
    FOLDS(AVERAGE, BFLOAT16, uint16_t, 0x3f80, 0x4000, 0x3fc0);
}

#define COMPLEX_CASES(type, c_type)                                                                \
    FOLDS(SUM, type, c_type, 1 + 2 * I, 3 - 5 * I, 4 - 3 * I);                                     \
    FOLDS(PRODUCT, type, c_type, 1 + 2 * I, 3 + 4 * I, 1 + I, -15 + 5 * I);                        \
    FOLDS(AVERAGE, type, c_type, 1 + 2 * I, 3 + 4 * I, 2 + 3 * I)

TEST(complex_numbers)
{
    COMPLEX_CASES(COMPLEX_FLOAT32, float complex);
    COMPLEX_CASES(COMPLEX_FLOAT64, double complex);
    COMPLEX_CASES(COMPLEX_LONG_DOUBLE, long double complex);
    struct quad_complex {
        binary128 real, imaginary;
    };
    FOLDS(SUM, COMPLEX_FLOAT128, struct quad_complex, {1, 2}, {3, -5}, {4, -3});
    FOLDS(PRODUCT, COMPLEX_FLOAT128, struct quad_complex, {1, 2}, {3, 4}, {1, 1}, {-15, 5});
    FOLDS(AVERAGE, COMPLEX_FLOAT128, struct quad_complex, {1, 2}, {3, 4}, {2, 3});
}

#define PAIR_CASES(type, value_type, index_type, extreme)                                          \
    do {                                                                                           \
        struct pair {                                                                              \
            value_type value;                                                                      \
            index_type index;                                                                      \
        };                                                                                         \
        FOLDS(MINLOC, type, struct pair, {3, 0}, {-2, 5}, {-2, 4}, {-2, 6}, {-2, 4});              \
        FOLDS(MAXLOC, type, struct pair, {-3, 0}, {2, 5}, {2, -4}, {2, 6}, {2, -4});               \
        FOLDS(MAXLOC, type, struct pair, {1, 0}, {extreme, 7}, {extreme, 3}, {2, 1},               \
              {extreme, 3});                                                                       \
    } while (0)

TEST(locations)
{
    PAIR_CASES(PAIR_INT16_INT32, int16_t, int32_t, INT16_MAX);
    PAIR_CASES(PAIR_INT32_INT32, int32_t, int32_t, INT32_MAX);
    PAIR_CASES(PAIR_INT64_INT32, int64_t, int32_t, INT64_MAX);
    PAIR_CASES(PAIR_FLOAT32_INT32, float, int32_t, NAN);
    PAIR_CASES(PAIR_FLOAT64_INT32, double, int32_t, NAN);
    PAIR_CASES(PAIR_LONG_DOUBLE_INT32, long double, int32_t, NAN);
    PAIR_CASES(PAIR_FLOAT32_FLOAT32, float, float, NAN);
    PAIR_CASES(PAIR_FLOAT64_FLOAT64, double, double, NAN);
}

TEST(bytes_and_bools)
{
    FOLDS(BIT_XOR, BYTE, uint8_t, 0xf0, 0x3c, 0xcc);
    FOLDS(LOGICAL_AND, BOOL, bool, true, false, false);
    FOLDS(LOGICAL_OR, BOOL, bool, true, false, true);
    FOLDS(LOGICAL_XOR, BOOL, bool, true, true, true, true);
}

TEST(uint8_sums_wrap_at_every_count_and_offset)
{
    struct op_reducer sum = resolve(STRATA_SUM, STRATA_UINT8);
    alignas(64) uint8_t in[200], inout[200];
    memset(in, 200, sizeof in);
    for (size_t count = 1; count <= 130; count++) {
        for (size_t offset = 0; offset < 64; offset++) {
            memset(inout, 100, sizeof inout);
            const void *operands[] = {in + 63 - offset, inout + offset};
            op_fold(&sum, inout + offset, operands, 2, count);
            for (size_t i = 0; i < sizeof inout; i++)
                assert_true(inout[i] == (i >= offset && i < offset + count ? 44 : 100));
        }
    }
}

TEST(a_lone_operand_is_copied_or_made_a_truth_value)
{
    const int32_t in[] = {0, 7, -1}, truths[] = {0, 1, 1};
    for (strata_op op = STRATA_SUM; op <= STRATA_LOGICAL_XOR; op++) {
        struct op_reducer reducer = resolve(op, STRATA_INT32);
        int32_t out[3];
        op_fold_one(&reducer, out, in, 3);
        assert_true(!memcmp(out, op >= STRATA_LOGICAL_AND ? truths : in, sizeof out));
    }
}

static const char *legal_ops(strata_type type)
{
    if (type == STRATA_BYTE)
        return "----+++------";
    if (type <= STRATA_UINT64)
        return "++++++++++---";
    if (type <= STRATA_LONG_DOUBLE || type == STRATA_FLOAT128)
        return "++++--------+";
    if (type <= STRATA_COMPLEX_LONG_DOUBLE || type == STRATA_COMPLEX_FLOAT128)
        return "++----------+";
    return type == STRATA_BOOL ? "-------+++---" : "----------++-";
}

TEST(exactly_the_documented_pairs_are_legal)
{
    struct op_reducer reducer;
    for (strata_type type = STRATA_BYTE; type <= STRATA_COMPLEX_FLOAT128; type++) {
        for (strata_op op = STRATA_SUM; op <= STRATA_AVERAGE; op++) {
            bool legal = legal_ops(type)[op - STRATA_SUM] == '+';
            assert_true(op_resolve(op, type, &reducer) == (legal ? 0 : STRATA_ERR_UNSUPPORTED));
            assert_true((op_component(op, type) != NULL) == legal);
        }
    }
    assert_true(!strcmp(strata_last_error(), "maxloc is not defined on complex_float128"));
    assert_true(op_resolve(STRATA_SUM, STRATA_OPAQUE(4), &reducer) == STRATA_ERR_UNSUPPORTED);
    assert_true(op_resolve(STRATA_SUM, STRATA_OPAQUE(0), &reducer) == STRATA_ERR_ARGUMENT);
    assert_true(op_resolve(STRATA_SUM, 0, &reducer) == STRATA_ERR_ARGUMENT);
    assert_true(op_resolve(STRATA_SUM, 29, &reducer) == STRATA_ERR_ARGUMENT);
    assert_true(op_resolve(0, STRATA_INT8, &reducer) == STRATA_ERR_ARGUMENT);
    assert_true(op_resolve(14, STRATA_INT8, &reducer) == STRATA_ERR_ARGUMENT);
    assert_true(strata_type_size(STRATA_OPAQUE(INT32_MAX)) == INT32_MAX);
    assert_true(resolve(STRATA_SUM, STRATA_FLOAT16).rounds);
    assert_true(!resolve(STRATA_MAX, STRATA_FLOAT16).rounds);
    assert_true(!resolve(STRATA_SUM, STRATA_INT64).rounds);
}

TEST(streaming_gives_what_caching_gives)
{
    enum { ROOM = 12400 };
    static alignas(64) uint8_t in[ROOM], wanted[ROOM], got[ROOM];
    struct op_reducer sum = resolve(STRATA_SUM, STRATA_UINT32);
    for (size_t i = 0; i < ROOM; i++)
        in[i] = (uint8_t)hash_word(i, 0);
    for (size_t count = 0; count < 3050; count += count < 550 ? 13 : 411) {
        for (size_t offset = 0; offset < 64; offset++) {
            size_t inputs = 2 + count % 2;
            op_fold(&sum, wanted + offset, (const void *[]){in, wanted + offset, in + 9}, inputs,
                    count);
            op_fold_streaming(&sum, got + offset, (const void *[]){in, got + offset, in + 9},
                              inputs, count);
            assert_true(!memcmp(got, wanted, ROOM));
            memcpy(wanted + offset, in + count % 64, 3 * count);
            op_copy(got + offset, in + count % 64, 3 * count, (unsigned)offset % 4);
            assert_true(!memcmp(got, wanted, ROOM));
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(int8),
        cmocka_unit_test(uint8),
        cmocka_unit_test(int16),
        cmocka_unit_test(uint16),
        cmocka_unit_test(int32),
        cmocka_unit_test(uint32),
        cmocka_unit_test(int64),
        cmocka_unit_test(uint64),
        cmocka_unit_test(float128),
        cmocka_unit_test(float128_has_113_bits),
        cmocka_unit_test(float16),
        cmocka_unit_test(bfloat16),
        cmocka_unit_test(float32),
        cmocka_unit_test(float64),
        cmocka_unit_test(long_double),
        cmocka_unit_test(complex_numbers),
        cmocka_unit_test(locations),
        cmocka_unit_test(bytes_and_bools),
        cmocka_unit_test(uint8_sums_wrap_at_every_count_and_offset),
        cmocka_unit_test(a_lone_operand_is_copied_or_made_a_truth_value),
        cmocka_unit_test(exactly_the_documented_pairs_are_legal),
        cmocka_unit_test(streaming_gives_what_caching_gives),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
