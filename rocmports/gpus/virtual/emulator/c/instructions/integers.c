/* Vector instructions on integers and bits. */
#include <sys/param.h>

#include "../instruction.h"

INLINE u32 low_bits(u32 count) { return (1u << (count & 31)) - 1; }
INLINE u32 u24(u32 value) { return value & 0xffffff; }
INLINE i32 i24(u32 value) { return (i32)(value << 8) >> 8; }
INLINE i64 limited(i64 value, i64 low, i64 high) { return MIN(MAX(value, low), high); }
INLINE i32 limited_i16(i32 value) { return MIN(MAX(value, INT16_MIN), INT16_MAX); }
INLINE i32 limited_i32(i64 value) { return limited(value, INT32_MIN, INT32_MAX); }
INLINE u32 distance(u32 a, u32 b) { return MAX(a, b) - MIN(a, b); }

INLINE u32 distance_of_fields(u32 a, u32 b, int width) {
    u32 sum = 0;
    for (int shift = 0; shift < 32; shift += width)
        sum += distance(a >> shift & low_bits(width), b >> shift & low_bits(width));
    return sum;
}

INLINE i32 signed_bits(i32 value, u32 offset, u32 width) {
    u32 field = value >> (offset & 31) & low_bits(width), sign = 1u << (width & 31) >> 1;
    return (field ^ sign) - sign;
}

INLINE u32 reverse_bits(u32 value) {
    value = (value & 0x55555555) << 1 | (value >> 1 & 0x55555555);
    value = (value & 0x33333333) << 2 | (value >> 2 & 0x33333333);
    return __builtin_bswap32((value & 0x0f0f0f0f) << 4 | (value >> 4 & 0x0f0f0f0f));
}

INLINE u32 pick_byte(u32 high, u32 low, u32 selector) {
    u32 byte = (selector & 4 ? high : low) >> 8 * (selector & 3) & 0xff;
    u32 sign = (selector & 2 ? high : low) >> (selector & 1 ? 31 : 15) & 1;
    return selector < 8 ? byte : selector < 12 ? sign * 0xff : selector == 12 ? 0 : 0xff;
}

INLINE u32 permute_bytes(u32 high, u32 low, u32 selectors) {
    u32 result = 0;
    for (int shift = 0; shift < 32; shift += 8)
        result |= pick_byte(high, low, selectors >> shift & 0xff) << shift;
    return result;
}

/* AVX2 has no instruction for it, and this form is vectorised. */
INLINE u32 count_ones(u32 value) {
    value -= value >> 1 & 0x55555555;
    value = (value & 0x33333333) + (value >> 2 & 0x33333333);
    value = (value + (value >> 4)) & 0x0f0f0f0f;
    value += value >> 8;
    return (value + (value >> 16)) & 63;
}

VECTOR(move, u32, a,
       "u=u v_mov_b32 v_accvgpr_read_b32 v_accvgpr_write_b32 v_accvgpr_mov_b32 r=r v_mov_b16 "
       "f=h v_cvt_f32_f16 h=f v_cvt_f16_f32 u=w v_cvt_u32_u16 u=s v_cvt_i32_i16");
VECTOR(move_64, u64, a, "U=U v_mov_b64");

VECTOR(add, u32, a + b,
       "u=uu v_add_nc_u32 v_add_u32 v_add_nc_i32 v_add_i32 "
       "w=ww v_add_nc_u16 v_add_u16 v_add_nc_i16 v_add_i16");
VECTOR(subtract, u32, a - b,
       "u=uu v_sub_nc_u32 v_sub_u32 v_sub_nc_i32 v_sub_i32 "
       "w=ww v_sub_nc_u16 v_sub_u16 v_sub_nc_i16 v_sub_i16");
VECTOR(subtract_from, u32, b - a, "u=uu v_subrev_nc_u32 v_subrev_u32 w=ww v_subrev_u16");
VECTOR(add_three, u32, a + b + c, "u=uuu v_add3_u32");
VECTOR(add_clamped, u32, a + b < a ? ~0u : a + b, "u=uu v_add_nc_u32:clamp v_add_u32:clamp");
VECTOR(add_clamped_u16, u32, MIN(a + b, UINT16_MAX), "w=ww v_add_nc_u16:clamp v_add_u16:clamp");
VECTOR(add_clamped_i32, i32, limited_i32((i64)a + b), "u=uu v_add_nc_i32:clamp v_add_i32:clamp");
VECTOR(add_clamped_i16, i32, limited_i16(a + b), "s=ss v_add_nc_i16:clamp v_add_i16:clamp");
VECTOR(subtract_clamped, u32, a < b ? 0 : a - b,
       "u=uu v_sub_nc_u32:clamp v_sub_u32:clamp w=ww v_sub_nc_u16:clamp v_sub_u16:clamp");
VECTOR(subtract_from_clamped, u32, b < a ? 0 : b - a,
       "u=uu v_subrev_nc_u32:clamp v_subrev_u32:clamp w=ww v_subrev_u16:clamp");
VECTOR(subtract_clamped_i32, i32, limited_i32((i64)a - b),
       "u=uu v_sub_nc_i32:clamp v_sub_i32:clamp");
VECTOR(subtract_clamped_i16, i32, limited_i16(a - b), "s=ss v_sub_nc_i16:clamp v_sub_i16:clamp");
VECTOR(add_distance, u32, distance(a, b) + c, "u=uuu v_sad_u32");
VECTOR(add_distances_u16, u32, distance_of_fields(a, b, 16) + c, "u=uuu v_sad_u16");
VECTOR(add_distances_u8, u32, distance_of_fields(a, b, 8) + c, "u=uuu v_sad_u8");

VECTOR(multiply, u32, a * b, "u=uu v_mul_lo_u32 w=ww v_mul_lo_u16");
VECTOR(multiply_add, u32, a * b + c,
       "w=www v_mad_u16 v_mad_i16 v_mad_legacy_u16 v_mad_legacy_i16 "
       "u=wwu v_mad_u32_u16 u=ssu v_mad_i32_i16");
VECTOR(multiply_high_u32, u32, (u64)a * b >> 32, "u=uu v_mul_hi_u32");
VECTOR(multiply_high_i32, i32, (i64)a * b >> 32, "u=uu v_mul_hi_i32");
VECTOR(multiply_u24, u32, u24(a) * u24(b), "u=uu v_mul_u32_u24");
VECTOR(multiply_i24, i32, i24(a) * i24(b), "u=uu v_mul_i32_i24");
VECTOR(multiply_high_u24, u32, (u64)u24(a) * u24(b) >> 32, "u=uu v_mul_hi_u32_u24");
VECTOR(multiply_high_i24, i32, (i64)i24(a) * i24(b) >> 32, "u=uu v_mul_hi_i32_i24");
VECTOR(multiply_add_u24, u32, u24(a) * u24(b) + c, "u=uuu v_mad_u32_u24");
VECTOR(multiply_add_i24, i32, i24(a) * i24(b) + c, "u=uuu v_mad_i32_i24");

VECTOR(bit_and, u32, a & b, "u=uu v_and_b32 w=ww v_and_b16");
VECTOR(bit_or, u32, a | b, "u=uu v_or_b32 w=ww v_or_b16");
VECTOR(bit_xor, u32, a ^ b, "u=uu v_xor_b32 w=ww v_xor_b16");
VECTOR(bit_xnor, u32, ~(a ^ b), "u=uu v_xnor_b32");
VECTOR(bit_not, u32, ~a, "u=u v_not_b32 w=w v_not_b16");
VECTOR(or_three, u32, a | b | c, "u=uuu v_or3_b32");
VECTOR(xor_three, u32, a ^ b ^ c, "u=uuu v_xor3_b32");
VECTOR(and_or, u32, (a & b) | c, "u=uuu v_and_or_b32");
VECTOR(xor_add, u32, (a ^ b) + c, "u=uuu v_xad_u32");

VECTOR(shift_left, u32, b << (a & 31), "u=uu v_lshlrev_b32");
VECTOR(shift_right, u32, b >> (a & 31), "u=uu v_lshrrev_b32");
VECTOR(shift_signed, i32, b >> (a & 31), "u=uu v_ashrrev_i32");
VECTOR(shift_left_16, u32, b << (a & 15), "w=ww v_lshlrev_b16");
VECTOR(shift_right_16, i32, b >> (a & 15), "w=ww v_lshrrev_b16 s=ws v_ashrrev_i16");
VECTOR(shift_add, u32, (a << (b & 31)) + c, "u=uuu v_lshl_add_u32");
MIXED(shift_add_64, u64, u64, u32, u64, a * (1u << (b & 7)) + c, "U=UuU v_lshl_add_u64");
VECTOR(shift_or, u32, a << (b & 31) | c, "u=uuu v_lshl_or_b32");
VECTOR(add_shift, u32, (a + b) << (c & 31), "u=uuu v_add_lshl_u32");
VECTOR(align_bits, u32, a << 1 << (~c & 31) | b >> (c & 31), "u=uuw v_alignbit_b32");
VECTOR(align_bytes, u32, a << 1 << (~(8 * c) & 31) | b >> (8 * c & 31), "u=uuw v_alignbyte_b32");

/* Shifts of 64 bits are made of shifts of words, since only those are vectorised well. */
STEP(shift_left_64) {
    const u32 *counts = row_at(w, step->a), *values = row_at(w, step->b);
    u32 *result = begin_write(w, step->d);
    FOR_LANES_AT_ONCE (lane) {
        u32 low = values[lane], high = values[lane + LANES], count = counts[lane], n = count & 31;
        u32 lower = low << n, upper = high << n | low >> 1 >> (31 - n);
        result[lane] = count & 32 ? 0 : lower;
        result[lane + LANES] = count & 32 ? lower : upper;
    }
    end_write(w, step->d, result, 2);
}

INLINE void shift_words_right(struct wave *w, const struct step *step, bool is_signed) {
    const u32 *counts = row_at(w, step->a), *values = row_at(w, step->b);
    u32 *result = begin_write(w, step->d);
    FOR_LANES_AT_ONCE (lane) {
        u32 low = values[lane], high = values[lane + LANES], count = counts[lane], n = count & 31;
        u32 fill = is_signed ? (i32)high >> 31 : 0;
        u32 lower = low >> n | high << 1 << (31 - n), upper = high >> n | fill << 1 << (31 - n);
        result[lane] = count & 32 ? upper : lower;
        result[lane + LANES] = count & 32 ? fill : upper;
    }
    end_write(w, step->d, result, 2);
}
STEP(shift_right_64) { shift_words_right(w, step, false); }
STEP(shift_signed_64) { shift_words_right(w, step, true); }
MEANING(lower_vector, shift_left_64, "U=uU v_lshlrev_b64");
MEANING(lower_vector, shift_right_64, "U=uU v_lshrrev_b64");
MEANING(lower_vector, shift_signed_64, "U=uI v_ashrrev_i64");

VECTOR(extract_u32, u32, a >> (b & 31) & low_bits(c), "u=uuu v_bfe_u32");
VECTOR(extract_i32, i32, signed_bits(a, b, c), "u=uuu v_bfe_i32");
VECTOR(insert_bits, u32, (a & b) | (~a & c), "u=uuu v_bfi_b32");
VECTOR(make_mask, u32, low_bits(a) << (b & 31), "u=uu v_bfm_b32");
VECTOR(reverse, u32, reverse_bits(a), "u=u v_bfrev_b32");
VECTOR(permute, u32, permute_bytes(a, b, c), "u=uuu v_perm_b32");
VECTOR(pack_u16, u32, MIN(a, UINT16_MAX) | MIN(b, UINT16_MAX) << 16, "u=uu v_cvt_pk_u16_u32");
VECTOR(pack_i16, i32, (u16)limited_i16(a) | limited_i16(b) << 16, "u=uu v_cvt_pk_i16_i32");
VECTOR(add_ones, u32, count_ones(a) + b, "u=uu v_bcnt_u32_b32");
VECTOR(add_ones_below, u32, count_ones(a & (lane < 32 ? low_bits(lane) : ~0u)) + b,
       "u=uu v_mbcnt_lo_u32_b32");
VECTOR(add_high_ones_below, u32, count_ones(a & (lane < 32 ? 0 : low_bits(lane))) + b,
       "u=uu v_mbcnt_hi_u32_b32");
VECTOR(leading_zeros, i32, a ? __builtin_clz(a) : -1, "u=u v_clz_i32_u32 v_ffbh_u32");
VECTOR(trailing_zeros, i32, a ? __builtin_ctz(a) : -1, "u=u v_ctz_i32_b32 v_ffbl_b32");
VECTOR(leading_signs, i32, a && ~a ? __builtin_clrsb(a) + 1 : -1, "u=u v_cls_i32 v_ffbh_i32");

VECTOR(min_u32, u32, MIN(a, b), "u=uu v_min_u32 w=ww v_min_u16");
VECTOR(min_i32, i32, MIN(a, b), "u=uu v_min_i32 s=ss v_min_i16");
VECTOR(max_u32, u32, MAX(a, b), "u=uu v_max_u32 w=ww v_max_u16");
VECTOR(max_i32, i32, MAX(a, b), "u=uu v_max_i32 s=ss v_max_i16");
VECTOR(min3_u32, u32, MIN(MIN(a, b), c), "u=uuu v_min3_u32 w=www v_min3_u16");
VECTOR(min3_i32, i32, MIN(MIN(a, b), c), "u=uuu v_min3_i32 s=sss v_min3_i16");
VECTOR(max3_u32, u32, MAX(MAX(a, b), c), "u=uuu v_max3_u32 w=www v_max3_u16");
VECTOR(max3_i32, i32, MAX(MAX(a, b), c), "u=uuu v_max3_i32 s=sss v_max3_i16");
VECTOR(median_u32, u32, MAX(MIN(a, b), MIN(MAX(a, b), c)), "u=uuu v_med3_u32 w=www v_med3_u16");
VECTOR(median_i32, i32, MAX(MIN(a, b), MIN(MAX(a, b), c)), "u=uuu v_med3_i32 s=sss v_med3_i16");
VECTOR(min_max_u32, u32, MAX(MIN(a, b), c), "u=uuu v_minmax_u32");
VECTOR(min_max_i32, i32, MAX(MIN(a, b), c), "u=uuu v_minmax_i32");
VECTOR(max_min_u32, u32, MIN(MAX(a, b), c), "u=uuu v_maxmin_u32");
VECTOR(max_min_i32, i32, MIN(MAX(a, b), c), "u=uuu v_maxmin_i32");

/* Defines an instruction that reads each lane's bit of a mask, `in`, or writes one: `carry`, which
   may use the result r. D is the type of r and c, and A that of a and b. */
#define WITH_MASKS(name, D, A, expression, carry, spellings)                                    \
    STEP(name) {                                                                                \
        const u32 *as = row_at(w, step->a), *bs = row_at(w, step->b), *cs = row_at(w, step->c); \
        u32 *result = begin_write(w, step->d);                                                  \
        row flags, carries;                                                                     \
        flags_of(mask_in(w, step->sa) | step->x, flags);                                        \
        FOR_LANES_AT_ONCE (lane) {                                                              \
            A a = get_##A(as, lane), b = get_##A(bs, lane);                                     \
            __attribute__((unused)) D c = get_##D(cs, lane), in = -flags[lane];                 \
            D r = (expression);                                                                 \
            put_##D(result, lane, r);                                                           \
            carries[lane] = -(u32)(carry);                                                      \
        }                                                                                       \
        end_write(w, step->d, result, sizeof(D) / 4);                                           \
        if (step->sd != SINK) set_mask(w, step->sd, mask_of(carries) & exec(w));                \
    }                                                                                           \
    MEANING(lower_vector, name, spellings)

WITH_MASKS(choose, u32, u32, in ? b : a, 0, "b=bbm v_cndmask_b32 r=rrm v_cndmask_b16");
WITH_MASKS(add_carry_out, u32, u32, a + b, r < a, "um=uu v_add_co_u32");
WITH_MASKS(subtract_carry_out, u32, u32, a - b, a < b, "um=uu v_sub_co_u32");
WITH_MASKS(subtract_from_carry_out, u32, u32, b - a, b < a, "um=uu v_subrev_co_u32");
WITH_MASKS(add_carry, u32, u32, a + b + in, (r < a) | (in & (r == a)),
           "um=uum v_add_co_ci_u32 v_addc_co_u32");
WITH_MASKS(subtract_carry, u32, u32, a - b - in, (a < b) | (in & (a == b)),
           "um=uum v_sub_co_ci_u32 v_subb_co_u32");
WITH_MASKS(subtract_from_carry, u32, u32, b - a - in, (b < a) | (in & (a == b)),
           "um=uum v_subrev_co_ci_u32 v_subbrev_co_u32");
WITH_MASKS(multiply_add_u64, u64, u32, (u64)a * b + c, r < c,
           "Um=uuU v_mad_u64_u32 v_mad_co_u64_u32");
WITH_MASKS(multiply_add_i64, i64, i32, (i64)a * b + c,
           (i64)a * b < 0 ? (r < 0) | (c < 0) : (r < 0) & (c < 0),
           "Um=uuI v_mad_i64_i32 v_mad_co_i64_i32");
