/* Conversions between types. Those between floats and halves are moves, in integers.c. */
#include "../instruction.h"
#include "../small_floats.h"

INLINE f64 saturated(f64 a, f64 low, f64 high) {
    return a != a ? 0 : a < low ? low : a > high ? high : a;
}
INLINE i32 saturated_i32(f64 a) { return saturated(a, INT32_MIN, INT32_MAX); }

CONVERT(f32_of_i32, f32, i32, a, "f=u v_cvt_f32_i32 h=s v_cvt_f16_i16");
CONVERT(f32_of_u32, f32, u32, a, "f=u v_cvt_f32_u32 h=w v_cvt_f16_u16");
CONVERT(f32_of_f64, f32, f64, a, "f=d v_cvt_f32_f64");
CONVERT(f64_of_f32, f64, f32, a, "d=f v_cvt_f64_f32");
CONVERT(f64_of_i32, f64, i32, a, "d=u v_cvt_f64_i32");
CONVERT(f64_of_u32, f64, u32, a, "d=u v_cvt_f64_u32");
CONVERT(i32_of_f32, i32, f32, saturated_i32(a), "u=f v_cvt_i32_f32");
CONVERT(i32_below_f32, i32, f32, saturated_i32(floorf(a)),
        "u=f v_cvt_flr_i32_f32 v_cvt_floor_i32_f32");
CONVERT(i32_near_f32, i32, f32, saturated_i32(floor(a + 0.5)),
        "u=f v_cvt_rpi_i32_f32 v_cvt_nearest_i32_f32");
CONVERT(u32_of_f32, u32, f32, saturated(a, 0, UINT32_MAX), "u=f v_cvt_u32_f32");
CONVERT(i32_of_f64, i32, f64, saturated_i32(a), "u=d v_cvt_i32_f64");
CONVERT(u32_of_f64, u32, f64, saturated(a, 0, UINT32_MAX), "u=d v_cvt_u32_f64");
CONVERT(i16_of_f16, i32, f32, saturated(a, INT16_MIN, INT16_MAX), "s=h v_cvt_i16_f16");
CONVERT(u16_of_f16, i32, f32, saturated(a, 0, UINT16_MAX), "w=h v_cvt_u16_f16");
CONVERT(f32_of_byte0, f32, i32, a & 0xff, "f=u v_cvt_f32_ubyte0");
CONVERT(f32_of_byte1, f32, i32, a >> 8 & 0xff, "f=u v_cvt_f32_ubyte1");
CONVERT(f32_of_byte2, f32, i32, a >> 16 & 0xff, "f=u v_cvt_f32_ubyte2");
CONVERT(f32_of_byte3, f32, i32, a >> 24 & 0xff, "f=u v_cvt_f32_ubyte3");

INLINE u32 half_towards_zero(f32 a) { return _cvtss_sh(a, _MM_FROUND_TO_ZERO); }
CONVERT(halves_towards_zero, u32, f32, half_towards_zero(a) | half_towards_zero(b) << 16,
        "u=ff v_cvt_pkrtz_f16_f32 v_cvt_pk_rtz_f16_f32");

INLINE struct float8 fp8(const struct wave *w) { return float8_on(&w->group->job->target, false); }
INLINE struct float8 bf8(const struct wave *w) { return float8_on(&w->group->job->target, true); }

INLINE u64 two_of_float8(u32 a, struct float8 form) {
    u64 high = bits_of_f32(f32_of_float8(a >> 8, form));
    return high << 32 | bits_of_f32(f32_of_float8(a, form));
}

INLINE u32 two_float8(f32 a, f32 b, struct float8 form) {
    return float8_of_f32(a, form) | float8_of_f32(b, form) << 8;
}

CONVERT(f32_of_fp8, f32, u32, f32_of_float8(a, fp8(w)), "f=u v_cvt_f32_fp8");
CONVERT(f32_of_bf8, f32, u32, f32_of_float8(a, bf8(w)), "f=u v_cvt_f32_bf8");
CONVERT(two_of_fp8, u64, u32, two_of_float8(a, fp8(w)), "U=w v_cvt_pk_f32_fp8");
CONVERT(two_of_bf8, u64, u32, two_of_float8(a, bf8(w)), "U=w v_cvt_pk_f32_bf8");
CONVERT(two_fp8, u32, f32, two_float8(a, b, fp8(w)), "w=ff v_cvt_pk_fp8_f32");
CONVERT(two_bf8, u32, f32, two_float8(a, b, bf8(w)), "w=ff v_cvt_pk_bf8_f32");

/* Rounds up if the part that is cut off, with the high bits of `random` added, makes a unit. */
static u32 stochastic_float8(f32 a, u32 random, struct float8 form) {
    if (!isfinite(a)) return float8_of_f32(a, form);
    f64 unit = ldexp(1, ilogbf(fmaxf(fabsf(a), ldexpf(1, 1 - form.bias))) - form.fraction_bits);
    f64 units =
        floor(fabsf(a) / unit + ldexp(random >> (9 + form.fraction_bits), form.fraction_bits - 23));
    return float8_of_f32(copysign(units * unit, a), form);
}
LANE_STEP(stochastic_fp8, u32, f32, u32, u32, stochastic_float8(a, b, fp8(w)));
LANE_STEP(stochastic_bf8, u32, f32, u32, u32, stochastic_float8(a, b, bf8(w)));

static void lower_into_byte(struct instruction *in, const struct meaning *meaning) {
    int byte = modifier_number(in, "byte_sel", modifier_list(in, "op_sel", 1, 0) >> 2);
    struct step step = vector_sources(in, meaning);
    step.d = temporary(in, 1);
    emit(in, step);
    insert_field(in, vector_register(in, in->operands), step.d, 'u', (struct field){8 * byte, 8},
                 true);
    end_dpp(in);
}
MEANING(lower_into_byte, stochastic_fp8, "u=fu v_cvt_sr_fp8_f32");
MEANING(lower_into_byte, stochastic_bf8, "u=fu v_cvt_sr_bf8_f32");
