/* The vector kernels, written once in the compiler's vector extension. A component defines
 * VECTOR_BYTES, includes this file, and supplies the three functions declared below. */
#ifndef OP_VECTOR_H
#define OP_VECTOR_H

#include "op/component.h"

#include <string.h>

#ifndef __has_feature
#define __has_feature(feature) 0
#endif

/* A sanitizer takes minutes over a copy of the loop in every kernel, so there they share one. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) ||                               \
    __has_feature(address_sanitizer) || __has_feature(thread_sanitizer) ||                         \
    __has_feature(undefined_behavior_sanitizer) || !defined(__OPTIMIZE__)
#define INLINE static inline
#define OUTER static __attribute__((noinline))
#else
#define INLINE static inline __attribute__((always_inline))
#define OUTER INLINE
#endif

#define VECTOR_OF(type) type __attribute__((vector_size(VECTOR_BYTES)))

typedef VECTOR_OF(int8_t) i8;
typedef VECTOR_OF(uint8_t) u8;
typedef VECTOR_OF(int16_t) i16;
typedef VECTOR_OF(uint16_t) u16;
typedef VECTOR_OF(int32_t) i32;
typedef VECTOR_OF(uint32_t) u32;
typedef VECTOR_OF(int64_t) i64;
typedef VECTOR_OF(uint64_t) u64;
typedef VECTOR_OF(float) f32;
typedef VECTOR_OF(double) f64;
typedef u64 vector; /* when the lanes do not matter */

/* ---- Formats: between memory and the form that accumulates -------------------------------- */

/* 16-bit floats widen to two vectors of float32. For other types the compiler drops `high`. */
struct total {
    vector low, high;
};

static inline struct total f16_widen(vector halves);
static inline vector f16_pack(f32 low, f32 high);
static inline void stream(char *aligned, vector lanes);

/* A macro, since compilers see a blend only while the mask's lanes are as wide as the values'. */
#define CHOOSE(lanes, mask, yes, no) ((lanes)(no) ^ (((lanes)(no) ^ (lanes)(yes)) & (lanes)(mask)))

static inline struct total plain_widen(vector lanes) { return (struct total){lanes, lanes}; }
static inline vector plain_narrow(struct total total) { return total.low; }

/* Which operand's payload a NaN carries depends on the CPU, so all are made alike. */
static inline vector f32_canonical(vector lanes)
{
    f32 same = (f32)lanes;
    return (vector)CHOOSE(i32, (f32)lanes != same, (i32){0} + 0x7fc00000, lanes);
}

static inline vector f32_narrow(struct total total) { return f32_canonical(total.low); }

static inline vector f64_narrow(struct total total)
{
    f64 same = (f64)total.low;
    return (vector)CHOOSE(i64, (f64)total.low != same, (i64){0} + 0x7ff8000000000000, total.low);
}

static inline vector f16_narrow(struct total total)
{
    i16 halves = (i16)f16_pack((f32)total.low, (f32)total.high);
    return (vector)CHOOSE(i16, (halves & 0x7fff) > 0x7c00, (i16){0} + 0x7e00, halves);
}

/* Even elements go in one vector and odd ones in the other, which takes no shuffle. */
static inline struct total bf16_widen(vector halves)
{
    return (struct total){(vector)((u32)halves << 16), (vector)((u32)halves & 0xffff0000)};
}

static inline u32 bf16_round(vector lanes)
{
    u32 bits = (u32)f32_canonical(lanes);
    return bits + 0x7fff + (bits >> 16 & 1);
}

static inline vector bf16_narrow(struct total total)
{
    return (vector)(bf16_round(total.low) >> 16 | (bf16_round(total.high) & 0xffff0000));
}

/* ---- Less than a vector ------------------------------------------------------------------- */

/* The lanes take the buffer's first and last bytes, in two pieces that may overlap. That touches
 * nothing outside the buffer, and needs neither a loop nor a trip through the stack. */

INLINE uint64_t load_word(const char *from, size_t bytes)
{
    uint64_t word = 0;
    memcpy(&word, from, bytes);
    return word;
}

INLINE void store_word(char *to, uint64_t word, size_t bytes) { memcpy(to, &word, bytes); }

INLINE vector load_ends(const char *from, size_t bytes)
{
    const char *end = from + bytes;
#if VECTOR_BYTES > 32
    if (bytes >= 32)
        return (vector){load_word(from, 8),      load_word(from + 8, 8), load_word(from + 16, 8),
                        load_word(from + 24, 8), load_word(end - 32, 8), load_word(end - 24, 8),
                        load_word(end - 16, 8),  load_word(end - 8, 8)};
#endif
#if VECTOR_BYTES > 16
    if (bytes >= 16)
        return (vector){load_word(from, 8), load_word(from + 8, 8), load_word(end - 16, 8),
                        load_word(end - 8, 8)};
#endif
    if (bytes >= 8)
        return (vector){load_word(from, 8), load_word(end - 8, 8)};
    if (bytes >= 4)
        return (vector){load_word(from, 4), load_word(end - 4, 4)};
    if (bytes >= 2)
        return (vector){load_word(from, 2), load_word(end - 2, 2)};
    return (vector){bytes ? load_word(from, 1) : 0};
}

INLINE void store_pieces(char *to, vector lanes, size_t bytes, size_t piece)
{
    memcpy(to, &lanes, piece);
    memcpy(to + bytes - piece, (const char *)&lanes + (piece < 8 ? 8 : piece), piece);
}

INLINE void store_ends(char *to, vector lanes, size_t bytes)
{
#if VECTOR_BYTES > 32
    if (bytes >= 32) {
        store_pieces(to, lanes, bytes, 32);
        return;
    }
#endif
#if VECTOR_BYTES > 16
    if (bytes >= 16) {
        store_pieces(to, lanes, bytes, 16);
        return;
    }
#endif
    if (bytes >= 8)
        store_pieces(to, lanes, bytes, 8);
    else if (bytes >= 4)
        store_pieces(to, lanes, bytes, 4);
    else if (bytes >= 2)
        store_pieces(to, lanes, bytes, 2);
    else if (bytes)
        store_word(to, lanes[0], 1);
}

/* ---- The one loop ------------------------------------------------------------------------- */

/* All but the buffers are constants once the loop is inlined into a kernel. */
struct recipe {
    struct total (*widen)(vector);
    vector (*combine)(vector, vector);
    vector (*narrow)(struct total);
    const vector *last; /* if not NULL, one more operand, already widened */
};

enum { UNROLL = 4, LINE_BYTES = 64 };

/* A CPU prefetches only a few lines ahead of each sequence of reads, and starts again on every
 * page. Going through large data as several strands at once keeps more lines on their way. */
enum { STRANDS = 4, STRANDED_BYTES = 8192 };

/* Visits the first `end` bytes in whole stitches. */
struct strands {
    size_t length, end, stitch;
};

INLINE struct strands strands_of(size_t bytes, size_t stitch, bool several)
{
    if (!several || bytes < STRANDED_BYTES)
        return (struct strands){stitch, bytes - bytes % stitch, stitch};
    size_t length = bytes / STRANDS - bytes / STRANDS % stitch;
    return (struct strands){length, STRANDS * length, stitch};
}

INLINE size_t next_stitch(struct strands strands, size_t at)
{
    at += strands.length;
    return at < strands.end ? at : at - strands.end + strands.stitch;
}

INLINE vector load(const char *from, size_t bytes)
{
    vector lanes;
    if (bytes == sizeof(uint64_t))
        return (vector){load_word(from, bytes)};
    if (bytes < VECTOR_BYTES)
        return load_ends(from, bytes);
    memcpy(&lanes, from, sizeof lanes);
    return lanes;
}

/* Folds `vectors` vectors of `bytes` each, starting `at` bytes into every input. */
INLINE void fold(struct recipe recipe, vector *result, const void *const *in, size_t inputs,
                 size_t at, size_t vectors, size_t bytes)
{
    struct total total[UNROLL];
#pragma GCC unroll 4
    for (size_t v = 0; v < vectors; v++)
        total[v] = recipe.widen(load((const char *)in[0] + at + v * bytes, bytes));
    for (size_t i = 1; i < inputs + (recipe.last != NULL); i++) {
#pragma GCC unroll 4
        for (size_t v = 0; v < vectors; v++) {
            struct total next =
                recipe.last ? plain_widen(*recipe.last)
                            : recipe.widen(load((const char *)in[i] + at + v * bytes, bytes));
            total[v].low = recipe.combine(total[v].low, next.low);
            total[v].high = recipe.combine(total[v].high, next.high);
        }
    }
#pragma GCC unroll 4
    for (size_t v = 0; v < vectors; v++)
        result[v] = recipe.narrow(total[v]);
}

OUTER void sweep(struct recipe recipe, char *out, const void *const *in, size_t inputs,
                 size_t bytes, bool streaming)
{
    vector result[UNROLL], tail;
    if (bytes == sizeof(uint64_t)) {
        fold(recipe, &tail, in, inputs, 0, 1, sizeof(uint64_t));
        store_word(out, tail[0], bytes);
        return;
    }
    if (bytes < VECTOR_BYTES) {
        fold(recipe, &tail, in, inputs, 0, 1, bytes);
        store_ends(out, tail, bytes);
        return;
    }
    /* The last vector may overlap the one before, so it is folded while the inputs are intact. */
    size_t at = 0, tail_at = bytes - VECTOR_BYTES;
    fold(recipe, &tail, in, inputs, tail_at, 1, VECTOR_BYTES);
    struct strands strands = strands_of(bytes, sizeof result, streaming);
    for (size_t done = 0; done < strands.end;
         done += sizeof result, at = next_stitch(strands, at)) {
        fold(recipe, result, in, inputs, at, UNROLL, VECTOR_BYTES);
#pragma GCC unroll 4
        for (size_t v = 0; v < UNROLL; v++) {
            if (streaming)
                stream(out + at + v * VECTOR_BYTES, result[v]);
            else
                memcpy(out + at + v * VECTOR_BYTES, &result[v], VECTOR_BYTES);
        }
    }
#pragma GCC unroll 1
    for (at = strands.end; at < tail_at; at += VECTOR_BYTES) {
        fold(recipe, result, in, inputs, at, 1, VECTOR_BYTES);
        memcpy(out + at, result, VECTOR_BYTES);
    }
    if (strands.end < bytes)
        memcpy(out + tail_at, &tail, VECTOR_BYTES);
}

INLINE void copy_line(char *to, const char *from, bool streaming)
{
#pragma GCC unroll 4
    for (size_t at = 0; at < LINE_BYTES; at += VECTOR_BYTES) {
        vector lanes = load(from + at, VECTOR_BYTES);
        if (streaming)
            stream(to + at, lanes);
        else
            memcpy(to + at, &lanes, VECTOR_BYTES);
    }
}

INLINE void copy_lines(char *to, const char *from, size_t bytes, unsigned mode)
{
    bool streaming = mode & OP_TO_MEMORY;
    struct strands strands = strands_of(bytes, LINE_BYTES, mode & OP_FROM_AFAR);
    for (size_t done = 0, at = 0; done < strands.end;
         done += LINE_BYTES, at = next_stitch(strands, at))
        copy_line(to + at, from + at, streaming);
    for (size_t at = strands.end; at < bytes; at += LINE_BYTES)
        copy_line(to + at, from + at, streaming);
}

/* ---- Kernels ------------------------------------------------------------------------------ */

/* `result` is an expression of the vectors a and b. */
#define COMBINE(name, lanes, result)                                                               \
    static inline vector name(vector left, vector right)                                           \
    {                                                                                              \
        lanes a = (lanes)left, b = (lanes)right;                                                   \
        return (vector)(result);                                                                   \
    }

#define KERNEL(name, widen, combine, narrow)                                                       \
    static void name##_three(void *out, const void *left, const void *right, size_t bytes)         \
    {                                                                                              \
        const void *in[] = {left, right};                                                          \
        sweep((struct recipe){widen, combine, narrow, NULL}, out, in, 2, bytes, false);            \
    }                                                                                              \
    static void name##_many(void *out, const void *const *in, size_t inputs, size_t bytes,         \
                            bool streaming)                                                        \
    {                                                                                              \
        sweep((struct recipe){widen, combine, narrow, NULL}, out, in, inputs, bytes, streaming);   \
    }

#define INTEGER_KERNEL(name, lanes, result)                                                        \
    COMBINE(name, lanes, result)                                                                   \
    KERNEL(name, plain_widen, name, plain_narrow)

INTEGER_KERNEL(bit_and, u64, (a & b))
INTEGER_KERNEL(bit_or, u64, (a | b))
INTEGER_KERNEL(bit_xor, u64, (a ^ b))

#define ORDER_KERNELS(lanes)                                                                       \
    INTEGER_KERNEL(min_##lanes, lanes, CHOOSE(lanes, a > b, b, a))                                 \
    INTEGER_KERNEL(max_##lanes, lanes, CHOOSE(lanes, a > b, a, b))

#define INTEGER_KERNELS(bits)                                                                      \
    INTEGER_KERNEL(sum_u##bits, u##bits, (a + b))                                                  \
    INTEGER_KERNEL(product_u##bits, u##bits, (a * b))                                              \
    INTEGER_KERNEL(and_u##bits, u##bits, (((a == 0) | (b == 0)) + 1))                              \
    INTEGER_KERNEL(or_u##bits, u##bits, (((a | b) == 0) + 1))                                      \
    INTEGER_KERNEL(xor_u##bits, u##bits, (((a == 0) ^ (b == 0)) & 1))                              \
    ORDER_KERNELS(u##bits)                                                                         \
    ORDER_KERNELS(i##bits)

INTEGER_KERNELS(8)
INTEGER_KERNELS(16)
INTEGER_KERNELS(32)
INTEGER_KERNELS(64)

/* Where neither operand is less, min ORs their bits: a NaN stays one, and -0 beats +0.
 * Max is the same with the signs turned. */
#define REAL_COMBINES(lanes)                                                                       \
    COMBINE(add_##lanes, lanes, (a + b))                                                           \
    COMBINE(multiply_##lanes, lanes, (a * b))                                                      \
    COMBINE(divide_##lanes, lanes, (a / b))                                                        \
    COMBINE(least_##lanes, lanes, ((left & ~(vector)(b < a)) | (right & ~(vector)(a < b))))        \
    COMBINE(most_##lanes, lanes, (-(lanes)least_##lanes((vector)-a, (vector)-b)))

REAL_COMBINES(f32)
REAL_COMBINES(f64)

#define REAL_KERNELS(name, widen, lanes, scalar)                                                   \
    KERNEL(sum_##name, widen, add_##lanes, name##_narrow)                                          \
    KERNEL(product_##name, widen, multiply_##lanes, name##_narrow)                                 \
    KERNEL(min_##name, widen, least_##lanes, name##_narrow)                                        \
    KERNEL(max_##name, widen, most_##lanes, name##_narrow)                                         \
    static void name##_divide(void *data, size_t bytes, int divisor)                               \
    {                                                                                              \
        const void *in[] = {data};                                                                 \
        vector by = (vector)((lanes){0} + (scalar)divisor);                                        \
        sweep((struct recipe){widen, divide_##lanes, name##_narrow, &by}, data, in, 1, bytes,      \
              false);                                                                              \
    }

REAL_KERNELS(f16, f16_widen, f32, float)
REAL_KERNELS(bf16, bf16_widen, f32, float)
REAL_KERNELS(f32, plain_widen, f32, float)
REAL_KERNELS(f64, plain_widen, f64, double)

#endif
