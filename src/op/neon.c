/* The component for little-endian AArch64, where NEON is always present. */
#define VECTOR_BYTES 16
#include "op/vector.h"

#include <arm_neon.h>

const struct op_entry op_neon_entries[] = {LANEWISE_ENTRIES, {0}};

static inline struct total f16_widen(vector halves)
{
    return (struct total){(vector)vcvt_f32_f16(vget_low_f16((float16x8_t)halves)),
                          (vector)vcvt_high_f32_f16((float16x8_t)halves)};
}

static inline vector f16_pack(f32 low, f32 high)
{
    return (vector)vcvt_high_f16_f32(vcvt_f16_f32((float32x4_t)low), (float32x4_t)high);
}

/* Arm cores notice runs of whole-line stores and stream them unasked. */
static inline void stream(char *aligned, vector lanes) { memcpy(aligned, &lanes, sizeof lanes); }
