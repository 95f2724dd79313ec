/* Single elements as they lie in memory, and how the portable kernels read and write them. */
#ifndef OP_SCALAR_H
#define OP_SCALAR_H

#include <float.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Each kind of element has a type NAME_t to compute in, a size NAME_bytes, NAME_load and
 * NAME_store. A store gives every NaN the same bits, and zeroes any padding, so that equal results
 * are equal bytes on any CPU. */

#define SCALAR(name, type, stored, used_bytes)                                                     \
    typedef type name##_t;                                                                         \
    enum { name##_bytes = sizeof(type) };                                                          \
    static inline type name##_load(const char *from)                                               \
    {                                                                                              \
        type value;                                                                                \
        memcpy(&value, from, sizeof value);                                                        \
        return value;                                                                              \
    }                                                                                              \
    static inline void name##_store(char *to, type value)                                          \
    {                                                                                              \
        type result = (stored);                                                                    \
        memset(to, 0, sizeof result);                                                              \
        memcpy(to, &result, used_bytes);                                                           \
    }
#define INTEGER(name, type) SCALAR(name, type, value, sizeof(type))
#define REAL(name, type, used_bytes) SCALAR(name, type, isnan(value) ? NAN : value, used_bytes)

INTEGER(i8, int8_t)
INTEGER(u8, uint8_t)
INTEGER(i16, int16_t)
INTEGER(u16, uint16_t)
INTEGER(i32, int32_t)
INTEGER(u32, uint32_t)
INTEGER(i64, int64_t)
INTEGER(u64, uint64_t)
REAL(f32, float, sizeof(float))
REAL(f64, double, sizeof(double))
REAL(wide, long double, LDBL_MANT_DIG == 64 ? 10 : sizeof(long double)) /* x87 pads 80 bits */

#if LDBL_MANT_DIG == 113
typedef long double binary128;
#else
__extension__ typedef __float128 binary128;
#endif
REAL(f128, binary128, sizeof(binary128))

typedef float f16_t, bf16_t;
enum { f16_bytes = 2, bf16_bytes = 2 };

static inline float float_of_bits(uint32_t bits) { return f32_load((const char *)&bits); }

static inline uint32_t bits_of_float(float value)
{
    uint32_t bits;
    f32_store((char *)&bits, value);
    return bits;
}

/* Shifts right, rounding to nearest and ties to even. */
static inline uint32_t shift_rounding(uint32_t bits, unsigned shift)
{
    return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

static inline float bf16_load(const char *from)
{
    return float_of_bits((uint32_t)u16_load(from) << 16);
}

static inline void bf16_store(char *to, float value)
{
    u16_store(to, (uint16_t)shift_rounding(bits_of_float(value), 16));
}

/* float32 has 13 more bits of fraction than float16, and its exponent's bias is 112 more. */
enum { F16_SHIFT = 13, F16_REBIAS = 112 << 23, F16_INFINITY = 0x7c00, F16_NAN = 0x7e00 };

static inline float f16_load(const char *from)
{
    uint32_t bits = u16_load(from), magnitude = bits & 0x7fff;
    float value;
    if (magnitude < 0x400)
        value = (float)magnitude * 0x1p-24F;
    else if (magnitude < F16_INFINITY)
        value = float_of_bits((magnitude << F16_SHIFT) + F16_REBIAS);
    else
        value = magnitude == F16_INFINITY ? INFINITY : NAN;
    return bits == magnitude ? value : -value;
}

static inline void f16_store(char *to, float value)
{
    uint32_t bits = bits_of_float(value), magnitude = bits & 0x7fffffff, half;
    if (isnan(value))
        half = F16_NAN;
    else if (fabsf(value) >= 0x1p16F)
        half = F16_INFINITY;
    else if (fabsf(value) >= 0x1p-14F)
        half = shift_rounding(magnitude - F16_REBIAS, F16_SHIFT);
    else if (fabsf(value) > 0x1p-25F)
        half = shift_rounding((magnitude & 0x7fffff) | 0x800000, 126 - (magnitude >> 23));
    else
        half = 0;
    u16_store(to, (uint16_t)((bits >> 16 & 0x8000) | half));
}

/* A C struct of two scalars: a complex number, or a value and its index. */
#define COUPLE(name, one, other)                                                                   \
    typedef struct {                                                                               \
        one##_t first;                                                                             \
        other##_t second;                                                                          \
    } name##_t;                                                                                    \
    enum { name##_bytes = sizeof(name##_t) };                                                      \
    static inline name##_t name##_load(const char *from)                                           \
    {                                                                                              \
        return (name##_t){one##_load(from), other##_load(from + offsetof(name##_t, second))};      \
    }                                                                                              \
    static inline void name##_store(char *to, name##_t value)                                      \
    {                                                                                              \
        memset(to, 0, sizeof value);                                                               \
        one##_store(to, value.first);                                                              \
        other##_store(to + offsetof(name##_t, second), value.second);                              \
    }

COUPLE(i16_i32, i16, i32)
COUPLE(i32_i32, i32, i32)
COUPLE(i64_i32, i64, i32)
COUPLE(f32_i32, f32, i32)
COUPLE(f64_i32, f64, i32)
COUPLE(wide_i32, wide, i32)
COUPLE(f32_f32, f32, f32)
COUPLE(f64_f64, f64, f64)
COUPLE(wide_wide, wide, wide)
COUPLE(f128_f128, f128, f128)

#endif
