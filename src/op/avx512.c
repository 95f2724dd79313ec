/* The component for x86-64 with AVX-512 F, BW and DQ. */
#define VECTOR_BYTES 64
#include "op/vector.h"

#include <immintrin.h>

const struct op_entry op_avx512_entries[] = {LANEWISE_ENTRIES, {0}};

static inline struct total f16_widen(vector halves)
{
    return (struct total){(vector)_mm512_cvtph_ps(_mm512_castsi512_si256((__m512i)halves)),
                          (vector)_mm512_cvtph_ps(_mm512_extracti64x4_epi64((__m512i)halves, 1))};
}

static inline vector f16_pack(f32 low, f32 high)
{
    __m256i first = _mm512_maskz_cvtps_ph(0xffff, low, _MM_FROUND_TO_NEAREST_INT);
    __m256i second = _mm512_maskz_cvtps_ph(0xffff, high, _MM_FROUND_TO_NEAREST_INT);
    return (vector)_mm512_inserti64x4(_mm512_castsi256_si512(first), second, 1);
}

static inline void stream(char *aligned, vector lanes)
{
    _mm512_stream_si512((__m512i *)aligned, (__m512i)lanes);
}

void op_avx512_copy(void *to, const void *from, size_t bytes, unsigned mode)
{
    copy_lines(to, from, bytes, mode);
}
