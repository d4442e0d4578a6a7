/* Scalar instructions on integers and bits. */
#include "../instruction.h"

void lower_scalar(struct instruction *in, const struct meaning *meaning) {
    const char *sources = strchr(meaning->signature, '=') + 1;
    struct operand *next = in->operands;
    struct step step = {meaning->run, .sd = SINK, .sa = ZERO, .sb = ZERO};
    if (*meaning->signature != '=') step.sd = scalar_result(in, next++);
    for (int i = 0; sources[i]; i++) {
        struct operand *from = sources[i] == '+' ? in->operands : next++;
        char type = strchr("UI", sources[i]) ? sources[i] : 'u';
        if (sources[i] == 'k') from->integer = (i16)from->integer;
        if (i == 0) step.sa = scalar_source(in, from, type, &step.x);
        else step.sb = scalar_source(in, from, type, &step.y);
    }
    if (next != in->operands + in->operand_count) refuse(in, "an unexpected number of operands");
    emit(in, step);
}

/* Defines a scalar instruction. Its result r is an expression of a, b, scc and the result's `old`
   value, and `condition` is the new SCC. D, A and B are the types of r, a and b. */
#define MIXED_SCALAR(name, D, A, B, expression, condition, spellings)     \
    STEP(name) {                                                          \
        __attribute__((unused)) A a = *(A *)&w->s[step->sa] | (A)step->x; \
        __attribute__((unused)) B b = *(B *)&w->s[step->sb] | (B)step->y; \
        __attribute__((unused)) D old = *(D *)&w->s[step->sd];            \
        __attribute__((unused)) u32 scc = w->s[SCC];                      \
        D r = (expression);                                               \
        w->s[SCC] = (condition);                                          \
        *(D *)&w->s[step->sd] = r;                                        \
    }                                                                     \
    MEANING(lower_scalar, name, spellings)
#define SCALAR(name, T, ...) MIXED_SCALAR(name, T, T, T, __VA_ARGS__)

INLINE u64 ones(u32 count) { return count >= 64 ? ~0ull : (1ull << count) - 1; }

INLINE i64 sign_extended(u64 value, u32 width) {
    return !width ? 0 : width >= 64 ? (i64)value : (i64)(value << (64 - width)) >> (64 - width);
}

INLINE u64 reversed(u64 value, int width) {
    u64 result = 0;
    for (int i = 0; i < width; i++) result = result << 1 | (value >> i & 1);
    return result;
}

INLINE u32 field_width(u32 description) { return description >> 16 & 127; }

SCALAR(s_move, u32, a, scc, "u=u s_mov_b32 u=k s_movk_i32");
SCALAR(s_move_64, u64, a, scc, "U=U s_mov_b64");
SCALAR(s_move_if, u32, scc ? a : old, scc, "u=u s_cmov_b32 u=k s_cmovk_i32");
SCALAR(s_move_if_64, u64, scc ? a : old, scc, "U=U s_cmov_b64");
SCALAR(s_choose, u32, scc ? a : b, scc, "u=uu s_cselect_b32");
SCALAR(s_choose_64, u64, scc ? a : b, scc, "U=UU s_cselect_b64");

SCALAR(s_add, u32, a + b, r < a, "u=uu s_add_u32 s_add_co_u32");
SCALAR(s_add_carry, u32, a + b + scc, ((u64)a + b + scc) >> 32, "u=uu s_addc_u32 s_add_co_ci_u32");
SCALAR(s_add_signed, i32, a + b, (i64)a + b != r,
       "u=uu s_add_i32 s_add_co_i32 u=+k s_addk_i32 s_addk_co_i32");
SCALAR(s_add_64, u64, a + b, scc, "U=UU s_add_nc_u64");
SCALAR(s_subtract, u32, a - b, a < b, "u=uu s_sub_u32 s_sub_co_u32");
SCALAR(s_subtract_carry, u32, a - b - scc, (u64)b + scc > a, "u=uu s_subb_u32 s_sub_co_ci_u32");
SCALAR(s_subtract_signed, i32, a - b, (i64)a - b != r, "u=uu s_sub_i32 s_sub_co_i32");
SCALAR(s_subtract_64, u64, a - b, scc, "U=UU s_sub_nc_u64");
SCALAR(s_multiply, u32, a * b, scc, "u=uu s_mul_i32 u=+k s_mulk_i32");
SCALAR(s_multiply_64, u64, a * b, scc, "U=UU s_mul_u64");
SCALAR(s_multiply_high, u32, (u64)a * b >> 32, scc, "u=uu s_mul_hi_u32");
SCALAR(s_multiply_high_signed, i32, (i64)a * b >> 32, scc, "u=uu s_mul_hi_i32");
SCALAR(s_shift_1_add, u32, (a << 1) + b, ((u64)a << 1) + b != r, "u=uu s_lshl1_add_u32");
SCALAR(s_shift_2_add, u32, (a << 2) + b, ((u64)a << 2) + b != r, "u=uu s_lshl2_add_u32");
SCALAR(s_shift_3_add, u32, (a << 3) + b, ((u64)a << 3) + b != r, "u=uu s_lshl3_add_u32");
SCALAR(s_shift_4_add, u32, (a << 4) + b, ((u64)a << 4) + b != r, "u=uu s_lshl4_add_u32");
SCALAR(s_absolute, i32, a < 0 ? -a : a, r != 0, "u=u s_abs_i32");
SCALAR(s_distance, i32, a - b < 0 ? b - a : a - b, r != 0, "u=uu s_absdiff_i32");
SCALAR(s_min, u32, a < b ? a : b, a < b, "u=uu s_min_u32");
SCALAR(s_min_signed, i32, a < b ? a : b, a < b, "u=uu s_min_i32");
SCALAR(s_max, u32, a > b ? a : b, a > b, "u=uu s_max_u32");
SCALAR(s_max_signed, i32, a > b ? a : b, a > b, "u=uu s_max_i32");

SCALAR(s_and, u32, a & b, r != 0, "u=uu s_and_b32");
SCALAR(s_and_64, u64, a & b, r != 0, "U=UU s_and_b64");
SCALAR(s_or, u32, a | b, r != 0, "u=uu s_or_b32");
SCALAR(s_or_64, u64, a | b, r != 0, "U=UU s_or_b64");
SCALAR(s_xor, u32, a ^ b, r != 0, "u=uu s_xor_b32");
SCALAR(s_xor_64, u64, a ^ b, r != 0, "U=UU s_xor_b64");
SCALAR(s_not, u32, ~a, r != 0, "u=u s_not_b32");
SCALAR(s_not_64, u64, ~a, r != 0, "U=U s_not_b64");
SCALAR(s_nand, u32, ~(a & b), r != 0, "u=uu s_nand_b32");
SCALAR(s_nand_64, u64, ~(a & b), r != 0, "U=UU s_nand_b64");
SCALAR(s_nor, u32, ~(a | b), r != 0, "u=uu s_nor_b32");
SCALAR(s_nor_64, u64, ~(a | b), r != 0, "U=UU s_nor_b64");
SCALAR(s_xnor, u32, ~(a ^ b), r != 0, "u=uu s_xnor_b32");
SCALAR(s_xnor_64, u64, ~(a ^ b), r != 0, "U=UU s_xnor_b64");
SCALAR(s_and_not, u32, a & ~b, r != 0, "u=uu s_and_not1_b32 s_andn2_b32");
SCALAR(s_and_not_64, u64, a & ~b, r != 0, "U=UU s_and_not1_b64 s_andn2_b64");
SCALAR(s_or_not, u32, a | ~b, r != 0, "u=uu s_or_not1_b32 s_orn2_b32");
SCALAR(s_or_not_64, u64, a | ~b, r != 0, "U=UU s_or_not1_b64 s_orn2_b64");

/* s_NAME_saveexec keeps EXEC in its result, and makes it s_NAME of its source and EXEC. */
static void lower_saving_exec(struct instruction *in, const struct meaning *meaning) {
    const char *suffix = strstr(in->name, "_saveexec"), *width = suffix + strlen("_saveexec");
    const struct meaning *logic = variant_of("%.*s%s", (int)(suffix - in->name), in->name, width);
    if (!logic) return refuse(in, "an unknown instruction");
    struct step change = {logic->run, .sd = EXEC, .sb = EXEC};
    change.sa = scalar_source(in, in->operands + 1, *logic->signature, &change.x);
    handler *move = *logic->signature == 'U' ? s_move_64 : s_move;
    u8 result = scalar_result(in, in->operands), saved = result == change.sa ? SPARE : result;
    emit(in, (struct step){move, .sd = saved, .sa = EXEC});
    emit(in, change);
    if (saved != result) emit(in, (struct step){move, .sd = result, .sa = saved});
}
MEANING(lower_saving_exec, NULL, "s_*_saveexec_b*");

SCALAR(s_left, u32, a << (b & 31), r != 0, "u=uu s_lshl_b32");
SCALAR(s_right, u32, a >> (b & 31), r != 0, "u=uu s_lshr_b32");
SCALAR(s_right_signed, i32, a >> (b & 31), r != 0, "u=uu s_ashr_i32");
MIXED_SCALAR(s_left_64, u64, u64, u32, a << (b & 63), r != 0, "U=Uu s_lshl_b64");
MIXED_SCALAR(s_right_64, u64, u64, u32, a >> (b & 63), r != 0, "U=Uu s_lshr_b64");
MIXED_SCALAR(s_right_signed_64, i64, i64, u32, a >> (b & 63), r != 0, "U=Iu s_ashr_i64");

SCALAR(s_field, u32, a >> (b & 31) & ones(field_width(b)), r != 0, "u=uu s_bfe_u32");
SCALAR(s_signed_field, i32, sign_extended(a >> (b & 31), field_width(b)), r != 0, "u=uu s_bfe_i32");
MIXED_SCALAR(s_field_64, u64, u64, u32, a >> (b & 63) & ones(field_width(b)), r != 0,
             "U=Uu s_bfe_u64");
MIXED_SCALAR(s_signed_field_64, i64, i64, u32, sign_extended(a >> (b & 63), field_width(b)), r != 0,
             "U=Iu s_bfe_i64");
SCALAR(s_make_mask, u32, ones(a & 31) << (b & 31), scc, "u=uu s_bfm_b32");
MIXED_SCALAR(s_make_mask_64, u64, u32, u32, ones(a & 63) << (b & 63), scc, "U=uu s_bfm_b64");
SCALAR(s_extend_8, i32, (i8)a, scc, "u=u s_sext_i32_i8");
SCALAR(s_extend_16, i32, (i16)a, scc, "u=u s_sext_i32_i16");
SCALAR(s_pack_ll, u32, (a & 0xffff) | b << 16, scc, "u=uu s_pack_ll_b32_b16");
SCALAR(s_pack_lh, u32, (a & 0xffff) | (b & 0xffff0000), scc, "u=uu s_pack_lh_b32_b16");
SCALAR(s_pack_hl, u32, a >> 16 | b << 16, scc, "u=uu s_pack_hl_b32_b16");
SCALAR(s_pack_hh, u32, a >> 16 | (b & 0xffff0000), scc, "u=uu s_pack_hh_b32_b16");

SCALAR(s_reverse, u32, reversed(a, 32), scc, "u=u s_brev_b32");
SCALAR(s_reverse_64, u64, reversed(a, 64), scc, "U=U s_brev_b64");
SCALAR(s_set_bit, u32, old | 1u << (a & 31), scc, "u=u s_bitset1_b32");
SCALAR(s_clear_bit, u32, old & ~(1u << (a & 31)), scc, "u=u s_bitset0_b32");
MIXED_SCALAR(s_set_bit_64, u64, u32, u32, old | 1ull << (a & 63), scc, "U=u s_bitset1_b64");
MIXED_SCALAR(s_clear_bit_64, u64, u32, u32, old & ~(1ull << (a & 63)), scc, "U=u s_bitset0_b64");
SCALAR(s_is_set, u32, a >> (b & 31) & 1, r, "=uu s_bitcmp1_b32");
SCALAR(s_is_clear, u32, ~a >> (b & 31) & 1, r, "=uu s_bitcmp0_b32");
MIXED_SCALAR(s_is_set_64, u32, u64, u32, a >> (b & 63) & 1, r, "=Uu s_bitcmp1_b64");
MIXED_SCALAR(s_is_clear_64, u32, u64, u32, ~a >> (b & 63) & 1, r, "=Uu s_bitcmp0_b64");
SCALAR(s_count_ones, u32, __builtin_popcount(a), r != 0, "u=u s_bcnt1_i32_b32");
SCALAR(s_count_zeros, u32, __builtin_popcount(~a), r != 0, "u=u s_bcnt0_i32_b32");
MIXED_SCALAR(s_count_ones_64, u32, u64, u32, __builtin_popcountll(a), r != 0,
             "u=U s_bcnt1_i32_b64");
MIXED_SCALAR(s_count_zeros_64, u32, u64, u32, __builtin_popcountll(~a), r != 0,
             "u=U s_bcnt0_i32_b64");
SCALAR(s_trailing_zeros, i32, a ? __builtin_ctz(a) : -1, scc, "u=u s_ctz_i32_b32 s_ff1_i32_b32");
SCALAR(s_leading_zeros, i32, a ? __builtin_clz(a) : -1, scc, "u=u s_clz_i32_u32 s_flbit_i32_b32");
SCALAR(s_leading_signs, i32, a && ~a ? __builtin_clrsb(a) + 1 : -1, scc,
       "u=u s_cls_i32 s_flbit_i32");
MIXED_SCALAR(s_trailing_zeros_64, i32, u64, u32, a ? __builtin_ctzll(a) : -1, scc,
             "u=U s_ctz_i32_b64 s_ff1_i32_b64");
MIXED_SCALAR(s_leading_zeros_64, i32, u64, u32, a ? __builtin_clzll(a) : -1, scc,
             "u=U s_clz_i32_u64 s_flbit_i32_b64");
MIXED_SCALAR(s_leading_signs_64, i32, i64, u32, a && ~a ? __builtin_clrsbll(a) + 1 : -1, scc,
             "u=I s_cls_i32_i64 s_flbit_i32_i64");

SCALAR(s_equal, u32, a == b, r, "=uu s_cmp_eq_u32 s_cmp_eq_i32 s_cmpk_eq_u32 =uk s_cmpk_eq_i32");
SCALAR(s_unequal, u32, a != b, r, "=uu s_cmp_lg_u32 s_cmp_lg_i32 s_cmpk_lg_u32 =uk s_cmpk_lg_i32");
SCALAR(s_less, u32, a < b, r, "=uu s_cmp_lt_u32 s_cmpk_lt_u32");
SCALAR(s_at_most, u32, a <= b, r, "=uu s_cmp_le_u32 s_cmpk_le_u32");
SCALAR(s_greater, u32, a > b, r, "=uu s_cmp_gt_u32 s_cmpk_gt_u32");
SCALAR(s_at_least, u32, a >= b, r, "=uu s_cmp_ge_u32 s_cmpk_ge_u32");
SCALAR(s_less_signed, i32, a < b, r, "=uu s_cmp_lt_i32 =uk s_cmpk_lt_i32");
SCALAR(s_at_most_signed, i32, a <= b, r, "=uu s_cmp_le_i32 =uk s_cmpk_le_i32");
SCALAR(s_greater_signed, i32, a > b, r, "=uu s_cmp_gt_i32 =uk s_cmpk_gt_i32");
SCALAR(s_at_least_signed, i32, a >= b, r, "=uu s_cmp_ge_i32 =uk s_cmpk_ge_i32");
SCALAR(s_equal_64, u64, a == b, r, "=UU s_cmp_eq_u64");
SCALAR(s_unequal_64, u64, a != b, r, "=UU s_cmp_lg_u64");
