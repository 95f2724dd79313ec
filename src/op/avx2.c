/* The component for x86-64 with AVX2 and F16C. */
#define VECTOR_BYTES 32
#include "op/vector.h"

#include <immintrin.h>

const struct op_entry op_avx2_entries[] = {LANEWISE_ENTRIES, {0}};

static inline struct total f16_widen(vector halves)
{
    return (struct total){(vector)_mm256_cvtph_ps(_mm256_castsi256_si128((__m256i)halves)),
                          (vector)_mm256_cvtph_ps(_mm256_extracti128_si256((__m256i)halves, 1))};
}

static inline vector f16_pack(f32 low, f32 high)
{
    return (vector)_mm256_set_m128i(_mm256_cvtps_ph(high, _MM_FROUND_TO_NEAREST_INT),
                                    _mm256_cvtps_ph(low, _MM_FROUND_TO_NEAREST_INT));
}

static inline void stream(char *aligned, vector lanes)
{
    _mm256_stream_si256((__m256i *)aligned, (__m256i)lanes);
}

void op_avx2_copy(void *to, const void *from, size_t bytes, unsigned mode)
{
    copy_lines(to, from, bytes, mode);
}
