/* Plain C kernels for every legal pair. They define the results that other components must match.
 */
#include "op/component.h"
#include "op/scalar.h"

/* `result` is an expression of the operands a and b. */
#define KERNEL(name, element, result)                                                              \
    static inline element##_t name(element##_t a, element##_t b) { return result; }                \
    static void name##_three(void *out, const void *left, const void *right, size_t bytes)         \
    {                                                                                              \
        for (size_t at = 0; at < bytes; at += element##_bytes)                                     \
            element##_store((char *)out + at, name(element##_load((const char *)left + at),        \
                                                   element##_load((const char *)right + at)));     \
    }                                                                                              \
    static void name##_many(void *out, const void *const *in, size_t inputs, size_t bytes,         \
                            bool streaming)                                                        \
    {                                                                                              \
        (void)streaming;                                                                           \
        for (size_t at = 0; at < bytes; at += element##_bytes) {                                   \
            element##_t total = element##_load((const char *)in[0] + at);                          \
            for (size_t i = 1; i < inputs; i++)                                                    \
                total = name(total, element##_load((const char *)in[i] + at));                     \
            element##_store((char *)out + at, total);                                              \
        }                                                                                          \
    }

KERNEL(bit_and, u8, (a & b))
KERNEL(bit_or, u8, (a | b))
KERNEL(bit_xor, u8, (a ^ b))

#define ORDER_KERNELS(lane)                                                                        \
    KERNEL(min_##lane, lane, (a < b ? a : b))                                                      \
    KERNEL(max_##lane, lane, (a > b ? a : b))

/* 1U keeps 16-bit operands from being promoted to int, whose product could overflow. */
#define INTEGER_KERNELS(bits)                                                                      \
    KERNEL(sum_u##bits, u##bits, (a + b))                                                          \
    KERNEL(product_u##bits, u##bits, (1U * a * b))                                                 \
    KERNEL(and_u##bits, u##bits, (a && b))                                                         \
    KERNEL(or_u##bits, u##bits, (a || b))                                                          \
    KERNEL(xor_u##bits, u##bits, (!a != !b))                                                       \
    ORDER_KERNELS(u##bits)                                                                         \
    ORDER_KERNELS(i##bits)

INTEGER_KERNELS(8)
INTEGER_KERNELS(16)
INTEGER_KERNELS(32)
INTEGER_KERNELS(64)

/* Min and max are IEEE 754's minimum and maximum: a NaN wins, and -0 is less than +0. */
#define REAL_KERNELS(lane)                                                                         \
    KERNEL(sum_##lane, lane, (a + b))                                                              \
    KERNEL(product_##lane, lane, (a * b))                                                          \
    KERNEL(min_##lane, lane, (a < b || isnan(a) || (a == b && signbit(a)) ? a : b))                \
    KERNEL(max_##lane, lane, (a > b || isnan(a) || (a == b && signbit(b)) ? a : b))                \
    static void lane##_divide(void *data, size_t bytes, int divisor)                               \
    {                                                                                              \
        for (char *at = data; at != (char *)data + bytes; at += lane##_bytes)                      \
            lane##_store(at, lane##_load(at) / (lane##_t)divisor);                                 \
    }

REAL_KERNELS(f16)
REAL_KERNELS(bf16)
REAL_KERNELS(f32)
REAL_KERNELS(f64)
REAL_KERNELS(wide)
REAL_KERNELS(f128)

#define COMPLEX_KERNEL(couple)                                                                     \
    KERNEL(product_##couple, couple,                                                               \
           ((couple##_t){a.first * b.first - a.second * b.second,                                  \
                         a.first * b.second + a.second * b.first}))

COMPLEX_KERNEL(f32_f32)
COMPLEX_KERNEL(f64_f64)
COMPLEX_KERNEL(wide_wide)
COMPLEX_KERNEL(f128_f128)

/* A NaN beats any number. Where neither value beats the other, the lower index wins. */
#define NEVER(value) false
#define BEATS(x, order, y, is_nan)                                                                 \
    ((x).first order(y).first || is_nan((x).first) > is_nan((y).first))
#define IS_NAN(value) (isnan(value) != 0)
#define LOCATE(order, is_nan)                                                                      \
    (BEATS(b, order, a, is_nan) || (!BEATS(a, order, b, is_nan) && b.second < a.second) ? b : a)
#define LOCATION_KERNELS(couple, is_nan)                                                           \
    KERNEL(minloc_##couple, couple, LOCATE(<, is_nan))                                             \
    KERNEL(maxloc_##couple, couple, LOCATE(>, is_nan))

LOCATION_KERNELS(i16_i32, NEVER)
LOCATION_KERNELS(i32_i32, NEVER)
LOCATION_KERNELS(i64_i32, NEVER)
LOCATION_KERNELS(f32_i32, IS_NAN)
LOCATION_KERNELS(f64_i32, IS_NAN)
LOCATION_KERNELS(wide_i32, IS_NAN)
LOCATION_KERNELS(f32_f32, IS_NAN)
LOCATION_KERNELS(f64_f64, IS_NAN)

#define LOCATION_ENTRIES(type, couple)                                                             \
    ENTRY(MINLOC, type, minloc_##couple), ENTRY(MAXLOC, type, maxloc_##couple)

const struct op_entry op_portable_entries[] = {
    LANEWISE_ENTRIES,
    REAL_ENTRIES(LONG_DOUBLE, wide),
    REAL_ENTRIES(FLOAT128, f128),
    SUM_ENTRIES(COMPLEX_LONG_DOUBLE, wide),
    SUM_ENTRIES(COMPLEX_FLOAT128, f128),
    ENTRY(PRODUCT, COMPLEX_FLOAT32, product_f32_f32),
    ENTRY(PRODUCT, COMPLEX_FLOAT64, product_f64_f64),
    ENTRY(PRODUCT, COMPLEX_LONG_DOUBLE, product_wide_wide),
    ENTRY(PRODUCT, COMPLEX_FLOAT128, product_f128_f128),
    LOCATION_ENTRIES(PAIR_INT16_INT32, i16_i32),
    LOCATION_ENTRIES(PAIR_INT32_INT32, i32_i32),
    LOCATION_ENTRIES(PAIR_INT64_INT32, i64_i32),
    LOCATION_ENTRIES(PAIR_FLOAT32_INT32, f32_i32),
    LOCATION_ENTRIES(PAIR_FLOAT64_INT32, f64_i32),
    LOCATION_ENTRIES(PAIR_LONG_DOUBLE_INT32, wide_i32),
    LOCATION_ENTRIES(PAIR_FLOAT32_FLOAT32, f32_f32),
    LOCATION_ENTRIES(PAIR_FLOAT64_FLOAT64, f64_f64),
    {0},
};
