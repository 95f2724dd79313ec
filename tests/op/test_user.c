/* Ops that a program makes: their handles, operand order and alignment. */
#include "op/op.h"
#include "support/unit.h"

#include <pthread.h>
#include <stdalign.h>
#include <string.h>

/* Appends the right operand's decimal digits to the left one's, in each word of an element. */
static void append(const void *left, void *right, size_t count, strata_type type, void *context)
{
    const uint64_t *first = left;
    uint64_t *second = right;
    uintptr_t alignment = strata_type_size(type) % 16 ? 8 : 16;
    (void)context;
    assert_true(((uintptr_t)left | (uintptr_t)right) % alignment == 0 && left != right);
    for (size_t i = 0; i < count * strata_type_size(type) / 8; i++) {
        uint64_t scale = 10;
        while (scale <= second[i])
            scale *= 10;
        second[i] += first[i] * scale;
    }
}

enum { WORDS = 3 * 2048, MOST_INPUTS = 4 };

static void check_digits(const struct op_reducer *reducer, size_t inputs, size_t target,
                         size_t shift)
{
    static alignas(64) char buffers[MOST_INPUTS + 1][8 * WORDS + 64];
    static const uint64_t answers[] = {0, 0, 12, 123, 1234};
    const void *in[MOST_INPUTS];
    for (size_t i = 0; i < inputs; i++) {
        in[i] = buffers[i] + shift * (i + 1);
        for (size_t word = 0; word < WORDS; word++)
            memcpy(buffers[i] + shift * (i + 1) + 8 * word, &(uint64_t){i + 1}, 8);
    }
    char *out = buffers[target] + shift * (target + 1);
    op_fold_streaming(reducer, out, in, inputs, 8 * WORDS / reducer->element_bytes);
    for (size_t i = 0; i < inputs; i++)
        assert_true(i == target || !memcmp(in[i], &(uint64_t){i + 1}, 8));
    for (size_t word = 0; word < WORDS; word++)
        assert_true(!memcmp(out + 8 * word, &answers[inputs], 8));
}

TEST(operands_come_in_order_and_aligned_wherever_the_buffers_lie)
{
    const strata_type types[] = {STRATA_UINT64, STRATA_OPAQUE(24), STRATA_OPAQUE(16384)};
    const size_t shifts[] = {0, 1, 8};
    struct op_reducer reducer;
    strata_op op;
    assert_int_equal(strata_op_create(append, NULL, false, &op), STRATA_OK);
    for (size_t trial = 0; trial < 9; trial++) {
        assert_int_equal(op_resolve(op, types[trial / 3], &reducer), STRATA_OK);
        for (size_t inputs = 2; inputs <= MOST_INPUTS; inputs++)
            for (size_t target = 0; target <= inputs; target++)
                check_digits(&reducer, inputs, target, shifts[trial % 3]);
    }
    assert_int_equal(op_resolve(op, STRATA_OPAQUE(16385), &reducer), STRATA_ERR_UNSUPPORTED);
    assert_int_equal(strata_op_free(op), STRATA_OK);
}

TEST(a_freed_handle_is_refused_and_its_reducer_lives_on)
{
    struct op_reducer kept, other;
    strata_op op, next;
    assert_int_equal(strata_op_create(append, NULL, false, &op), STRATA_OK);
    assert_int_equal(op_resolve(op, STRATA_UINT64, &kept), STRATA_OK);
    assert_int_equal(strata_op_free(op), STRATA_OK);
    assert_int_equal(strata_op_create(append, NULL, true, &next), STRATA_OK);

    assert_int_equal(op_resolve(op, STRATA_UINT64, &other), STRATA_ERR_ARGUMENT);
    assert_int_equal(strata_op_free(op), STRATA_ERR_ARGUMENT);
    assert_false(kept.commutative);
    check_digits(&kept, 3, 0, 0);
    assert_int_equal(strata_op_free(next), STRATA_OK);
}

TEST(bad_arguments_are_refused)
{
    strata_op op;
    assert_int_equal(strata_op_create(NULL, NULL, true, &op), STRATA_ERR_ARGUMENT);
    assert_int_equal(strata_op_create(append, NULL, true, NULL), STRATA_ERR_ARGUMENT);
    assert_int_equal(strata_op_free(0), STRATA_ERR_ARGUMENT);
    assert_int_equal(strata_op_free(STRATA_SUM), STRATA_ERR_ARGUMENT);
}

TEST(the_table_fills_and_its_generations_wrap)
{
    static strata_op ops[65536];
    strata_op extra;
    for (size_t i = 0; i < 65536; i++)
        assert_int_equal(strata_op_create(append, NULL, true, &ops[i]), STRATA_OK);
    assert_int_equal(strata_op_create(append, NULL, true, &extra), STRATA_ERR_RESOURCE);
    for (size_t i = 0; i < 70000; i++) {
        assert_int_equal(strata_op_free(ops[0]), STRATA_OK);
        assert_int_equal(strata_op_create(append, NULL, true, &ops[0]), STRATA_OK);
    }
    for (size_t i = 0; i < 65536; i++)
        assert_int_equal(strata_op_free(ops[i]), STRATA_OK);
}

static void *churn(void *faults)
{
    enum { HELD = 2000 };
    strata_op ops[HELD];
    struct op_reducer reducer;
    for (int round = 0; round < 10; round++) {
        for (int i = 0; i < HELD; i++)
            *(int *)faults += strata_op_create(append, &ops[i], true, &ops[i]) != STRATA_OK;
        for (int i = 0; i < HELD; i++)
            *(int *)faults += op_resolve(ops[i], STRATA_UINT64, &reducer) != STRATA_OK ||
                              reducer.context != &ops[i] || strata_op_free(ops[i]) != STRATA_OK;
    }
    return NULL;
}

TEST(threads_never_get_each_others_ops)
{
    pthread_t threads[4];
    int faults[4] = {0};
    for (int i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, churn, &faults[i]), 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(faults[0] + faults[1] + faults[2] + faults[3], 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(operands_come_in_order_and_aligned_wherever_the_buffers_lie),
        cmocka_unit_test(a_freed_handle_is_refused_and_its_reducer_lives_on),
        cmocka_unit_test(bad_arguments_are_refused),
        cmocka_unit_test(the_table_fills_and_its_generations_wrap),
        cmocka_unit_test(threads_never_get_each_others_ops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
