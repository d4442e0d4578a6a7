/* Floats of 16 and of 8 bits. Instructions compute on them as floats of 32 bits. */
#pragma once
#include "lanes.h"

/* The halves at bit `shift` of each lane. */
INLINE void widen_row(f32 *to, const u32 *from, int shift) {
    __m128i picks = _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 0, 1, 4, 5, 8, 9, 12, 13);
    picks = _mm_add_epi8(picks, _mm_set1_epi8(shift / 8));
    for (int i = 0; i < LANES; i += 8) {
        __m128i low = _mm_shuffle_epi8(_mm_loadu_si128((const void *)(from + i)), picks);
        __m128i high = _mm_shuffle_epi8(_mm_loadu_si128((const void *)(from + i + 4)), picks);
        _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_blend_epi32(low, high, 12)));
    }
}

/* Rounds each lane to a half, in its low 16 bits. */
INLINE void narrow_row(u32 *to, const f32 *from) {
    for (int i = 0; i < LANES; i += 8)
        store_eight(to + i, _mm256_cvtepu16_epi32(_mm256_cvtps_ph(_mm256_loadu_ps(from + i), 0)));
}

/* a * b + c for floats that hold halves. It rounds to odd, so that rounding again to a half gives
   what one rounding would. */
INLINE f32 fma_of_halves(f32 a, f32 b, f32 c) {
    f32 product = a * b, sum = product + c, part = sum - product;
    f32 error = (product - (sum - part)) + (c - part);
    u32 bits = bits_of_f32(sum), towards_zero = (bits ^ bits_of_f32(error)) >> 31;
    return f32_with_bits(fabsf(error) > 0 ? (bits - towards_zero) | 1 : bits);
}

INLINE f32 f32_of_bf16(u32 bits) { return f32_with_bits(bits << 16); }

INLINE u32 bf16_of_f32(f32 value) {
    u32 bits = bits_of_f32(value);
    return value != value ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

/* gfx942's floats of 8 bits have no infinity and no -0, and a bias that is larger by one than
   that of gfx12's, which are the Open Compute Project's. */
struct float8 {
    int fraction_bits, bias;
    u32 largest, nan; /* The bits of the largest finite value, and of NaN. */
};

/* AMD's names are fp8 for the form with 3 bits of fraction, and bf8 for the one with 2. */
INLINE struct float8 float8_on(const struct target *target, bool is_bf8) {
    if (target->generation == 9)
        return is_bf8 ? (struct float8){2, 16, 0x7f, 0x80} : (struct float8){3, 8, 0x7f, 0x80};
    return is_bf8 ? (struct float8){2, 15, 0x7b, 0x7e} : (struct float8){3, 7, 0x7e, 0x7f};
}

INLINE bool has_infinity(struct float8 form) { return form.largest + 1 < form.nan; }

INLINE f32 f32_of_float8(u32 byte, struct float8 form) {
    u32 size = byte & 0x7f, sign = (byte & 0x80) << 24;
    if ((byte & 0xff) == form.nan) return NAN;
    if (size == form.largest + 1 && has_infinity(form)) return sign ? -INFINITY : INFINITY;
    if (size > form.largest) return NAN;
    /* With its exponent in a float's low exponent bits, only the bias remains to be corrected. */
    f32 bias_change = f32_with_bits((254 - form.bias) << 23);
    return f32_with_bits(sign | size << (23 - form.fraction_bits)) * bias_change;
}

/* Rounds to nearest. What is too large becomes infinity if there is one, and otherwise NaN. */
static inline u32 float8_of_f32(f32 value, struct float8 form) {
    u32 sign = signbit(value) ? 0x80 : 0;
    if (isnan(value)) return form.nan | sign;
    f32 magnitude = fminf(fabsf(value), 0x1p20f);
    int power = ilogbf(fmaxf(magnitude, ldexpf(1, 1 - form.bias)));
    u32 size = rintf(ldexpf(magnitude, form.fraction_bits - power));
    size += (power + form.bias - 1) << form.fraction_bits;
    if (size > form.largest) return (has_infinity(form) ? form.largest + 1 : form.nan) | sign;
    return (size | sign) == form.nan ? 0 : size | sign;
}
