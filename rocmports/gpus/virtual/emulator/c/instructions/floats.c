/* Vector arithmetic on floats. Halves are computed as floats, and rounded afterwards. */
#include <float.h>

#include "../instruction.h"
#include "../small_floats.h"

/* A NaN loses to a number, and -0 is less than +0. */
INLINE f32 lesser(f32 a, f32 b) {
    return a == b ? f32_with_bits(bits_of_f32(a) | bits_of_f32(b)) : (a < b) | (b != b) ? a : b;
}
INLINE f32 greater(f32 a, f32 b) {
    return a == b ? f32_with_bits(bits_of_f32(a) & bits_of_f32(b)) : (a > b) | (b != b) ? a : b;
}
INLINE f64 lesser_f64(f64 a, f64 b) {
    return a == b ? f64_with_bits(bits_of_f64(a) | bits_of_f64(b)) : (a < b) | (b != b) ? a : b;
}
INLINE f64 greater_f64(f64 a, f64 b) {
    return a == b ? f64_with_bits(bits_of_f64(a) & bits_of_f64(b)) : (a > b) | (b != b) ? a : b;
}

INLINE bool either_is_nan(f64 a, f64 b) { return (a != a) | (b != b); }

INLINE f32 median(f32 a, f32 b, f32 c) {
    if (either_is_nan(a, b) || c != c) return lesser(lesser(a, b), c);
    return greater(lesser(a, b), lesser(greater(a, b), c));
}

/* Some units know no denormal floats, whatever the mode. */
INLINE f32 flushed(f32 a) { return fabsf(a) < FLT_MIN ? copysignf(0, a) : a; }

INLINE f32 scaled(f32 a, i32 power) {
    return a * f64_with_bits((u64)(1023 + (power < -400 ? -400 : power > 400 ? 400 : power)) << 52);
}

/* What is left over a whole number, but at most `largest`, the value before 1. */
INLINE f64 fraction(f64 rest, f64 largest) { return rest > largest ? largest : rest; }
INLINE f64 mantissa(f64 a) { return frexp(a, &(int){0}); }
INLINE i32 exponent(f64 a) { return isfinite(a) && a != 0 ? ilogb(a) + 1 : 0; }
INLINE f64 radians(f64 turns) { return 2 * M_PI * (turns - rint(turns)); }

VECTOR(add_f32, f32, a + b, "f=ff v_add_f32 h=hh v_add_f16");
VECTOR(subtract_f32, f32, a - b, "f=ff v_sub_f32 h=hh v_sub_f16");
VECTOR(subtract_from_f32, f32, b - a, "f=ff v_subrev_f32 h=hh v_subrev_f16");
VECTOR(multiply_f32, f32, a * b, "f=ff v_mul_f32 h=hh v_mul_f16");
VECTOR(multiply_legacy, f32, a == 0 || b == 0 ? 0 : a * b,
       "f=ff v_mul_legacy_f32 v_mul_dx9_zero_f32");
VECTOR(fused_f32, f32, fmaf(a, b, c), "f=fff v_fma_f32 v_fmaak_f32 v_fmamk_f32 f=ff+ v_fmac_f32");
VECTOR(fused_f16, f32, fma_of_halves(a, b, c),
       "h=hhh v_fma_f16 v_fmaak_f16 v_fmamk_f16 h=hh+ v_fmac_f16");
VECTOR(unfused_f32, f32, flushed(flushed(flushed(a) * flushed(b)) + flushed(c)),
       "f=fff v_mad_f32 v_madak_f32 v_madmk_f32 f=ff+ v_mac_f32");

VECTOR(min_f32, f32, lesser(a, b), "f=ff v_min_f32 v_min_num_f32 h=hh v_min_f16 v_min_num_f16");
VECTOR(max_f32, f32, greater(a, b), "f=ff v_max_f32 v_max_num_f32 h=hh v_max_f16 v_max_num_f16");
VECTOR(min3_f32, f32, lesser(lesser(a, b), c),
       "f=fff v_min3_f32 v_min3_num_f32 h=hhh v_min3_f16 v_min3_num_f16");
VECTOR(max3_f32, f32, greater(greater(a, b), c),
       "f=fff v_max3_f32 v_max3_num_f32 h=hhh v_max3_f16 v_max3_num_f16");
VECTOR(min_max_f32, f32, greater(lesser(a, b), c),
       "f=fff v_minmax_f32 v_minmax_num_f32 h=hhh v_minmax_f16 v_minmax_num_f16");
VECTOR(max_min_f32, f32, lesser(greater(a, b), c),
       "f=fff v_maxmin_f32 v_maxmin_num_f32 h=hhh v_maxmin_f16 v_maxmin_num_f16");
VECTOR(median_f32, f32, median(a, b, c),
       "f=fff v_med3_f32 v_med3_num_f32 h=hhh v_med3_f16 v_med3_num_f16");
VECTOR(minimum_f32, f32, either_is_nan(a, b) ? NAN : lesser(a, b),
       "f=ff v_minimum_f32 h=hh v_minimum_f16");
VECTOR(maximum_f32, f32, either_is_nan(a, b) ? NAN : greater(a, b),
       "f=ff v_maximum_f32 h=hh v_maximum_f16");

VECTOR(round_down, f32, floorf(a), "f=f v_floor_f32 h=h v_floor_f16");
VECTOR(round_up, f32, ceilf(a), "f=f v_ceil_f32 h=h v_ceil_f16");
VECTOR(round_to_zero, f32, truncf(a), "f=f v_trunc_f32 h=h v_trunc_f16");
VECTOR(round_to_even, f32, rintf(a), "f=f v_rndne_f32 h=h v_rndne_f16");
VECTOR(fraction_f32, f32, fraction(a - floorf(a), 0x1.fffffep-1), "f=f v_fract_f32");
VECTOR(fraction_f16, f32, fraction(a - floorf(a), 0x1.ffcp-1), "h=h v_fract_f16");
VECTOR(mantissa_f32, f32, mantissa(a), "f=f v_frexp_mant_f32 h=h v_frexp_mant_f16");
CONVERT(exponent_f32, i32, f32, exponent(a), "u=f v_frexp_exp_i32_f32 s=h v_frexp_exp_i16_f16");
MIXED(scale_f32, f32, f32, i32, u32, scaled(a, b), "f=fu v_ldexp_f32 h=hs v_ldexp_f16");

/* A card is within one unit of the last place. These round correctly, or nearly so. */
VECTOR(reciprocal, f32, flushed(1 / flushed(a)), "f=f v_rcp_f32 v_rcp_iflag_f32 h=h v_rcp_f16");
VECTOR(root, f32, sqrtf(flushed(a)), "f=f v_sqrt_f32 h=h v_sqrt_f16");
VECTOR(reciprocal_root, f32, 1 / sqrt(flushed(a)), "f=f v_rsq_f32 h=h v_rsq_f16");
VECTOR(power_of_two, f32, a < -126 ? 0 : exp2f(a), "f=f v_exp_f32 h=h v_exp_f16");
VECTOR(logarithm, f32, log2f(flushed(a)), "f=f v_log_f32 h=h v_log_f16");
VECTOR(sine, f32, sin(radians(a)), "f=f v_sin_f32 h=h v_sin_f16");
VECTOR(cosine, f32, cos(radians(a)), "f=f v_cos_f32 h=h v_cos_f16");

VECTOR(add_f64, f64, a + b, "d=dd v_add_f64");
VECTOR(multiply_f64, f64, a * b, "d=dd v_mul_f64");
VECTOR(fused_f64, f64, fma(a, b, c), "d=ddd v_fma_f64 d=dd+ v_fmac_f64");
VECTOR(min_f64, f64, lesser_f64(a, b), "d=dd v_min_f64 v_min_num_f64");
VECTOR(max_f64, f64, greater_f64(a, b), "d=dd v_max_f64 v_max_num_f64");
VECTOR(minimum_f64, f64, either_is_nan(a, b) ? NAN : lesser_f64(a, b), "d=dd v_minimum_f64");
VECTOR(maximum_f64, f64, either_is_nan(a, b) ? NAN : greater_f64(a, b), "d=dd v_maximum_f64");
VECTOR(round_down_f64, f64, floor(a), "d=d v_floor_f64");
VECTOR(round_up_f64, f64, ceil(a), "d=d v_ceil_f64");
VECTOR(round_to_zero_f64, f64, trunc(a), "d=d v_trunc_f64");
VECTOR(round_to_even_f64, f64, rint(a), "d=d v_rndne_f64");
VECTOR(fraction_f64, f64, fraction(a - floor(a), 0x1.fffffffffffffp-1), "d=d v_fract_f64");
VECTOR(mantissa_f64, f64, mantissa(a), "d=d v_frexp_mant_f64");
CONVERT(exponent_f64, i32, f64, exponent(a), "u=d v_frexp_exp_i32_f64");
MIXED(scale_f64, f64, f64, i32, u32, b ? ldexp(a, b) : a, "d=du v_ldexp_f64");
VECTOR(reciprocal_f64, f64, 1 / a, "d=d v_rcp_f64");
VECTOR(root_f64, f64, sqrt(a), "d=d v_sqrt_f64");
VECTOR(reciprocal_root_f64, f64, 1 / sqrt(a), "d=d v_rsq_f64");

/* Compilers use v_div_scale, v_div_fmas and v_div_fixup only together, for a correctly rounded
   quotient. The last is given the dividend and the divisor again, so here it divides, and nothing
   needs scaling. */
static void lower_unscaled(struct instruction *in, const struct meaning *meaning) {
    lower_vector(in, meaning);
    copy_mask(in, scalar_result(in, &in->operands[1]), ZERO, 0);
}
LANE_STEP(unscaled_f32, f32, f32, f32, f32, a);
LANE_STEP(unscaled_f64, f64, f64, f64, f64, a);
MEANING(lower_unscaled, unscaled_f32, "fm=fff v_div_scale_f32");
MEANING(lower_unscaled, unscaled_f64, "dm=ddd v_div_scale_f64");
MEANING(lower_vector, fused_f32, "f=fff v_div_fmas_f32");
MEANING(lower_vector, fused_f64, "d=ddd v_div_fmas_f64");
VECTOR(quotient_f32, f32, c / b, "f=fff v_div_fixup_f32 h=hhh v_div_fixup_f16");
VECTOR(quotient_f64, f64, c / b, "d=ddd v_div_fixup_f64");

/* The reduction of a large angle takes 2 / pi in pieces of 53 bits. These are its first 1,201. */
static const u64 two_over_pi[] = {
    0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484,
    0xe99c7026b45f7e41, 0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f,
    0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7, 0x4f463f669e5fea2d, 0x7527bac7ebe5f17b,
    0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b0000,
};

static f64 piece_of_two_over_pi(f64 angle, u32 piece) {
    int power = bits_of_f64(angle) >> 52 & 2047;
    int shift = piece % 32 * 53 + (power > 1077 ? power - 1077 : 0);
    unsigned __int128 window = 0;
    for (int i = shift / 64; i < shift / 64 + 2; i++)
        window = window << 64 | (i < COUNT(two_over_pi) ? two_over_pi[i] : 0);
    return ldexp((u64)(window << shift % 64 >> 75), -53 - shift + (power >= 1968 ? 128 : 0));
}
MIXED(angle_piece, f64, f64, u32, u32, piece_of_two_over_pi(a, b), "d=du v_trig_preop_f64");
