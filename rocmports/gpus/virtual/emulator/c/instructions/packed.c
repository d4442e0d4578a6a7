/* Instructions on two values in one register or pair of registers, and on mixed precisions. */
#include "packed.h"

#include "../small_floats.h"

struct selection selection_of(struct instruction *in, u32 default_for_high) {
    return (struct selection){
        {modifier_list(in, "op_sel", 1, 0), modifier_list(in, "op_sel_hi", 1, default_for_high)},
        {modifier_list(in, "neg_lo", 1, 0), modifier_list(in, "neg_hi", 1, 0)},
    };
}

/* Takes the half of a at bit sa and the half of b at bit sb. x holds the signs to flip. */
LANE_STEP(join_halves, u32, u32, u32, u32,
          ((a >> step->sa & 0xffff) | b >> step->sb << 16) ^ (u32)step->x);

/* A source with its halves where the low and the high result take them from. */
place two_halves(struct instruction *in, struct selection selection, int index) {
    place value = raw_source(in, &in->operands[index + 1], 'p');
    bool low = selection.takes_high[0] >> index & 1, high = selection.takes_high[1] >> index & 1;
    u32 signs = (selection.negates[0] >> index & 1) << 15 | (selection.negates[1] >> index & 1)
                                                                << 31;
    if (!low && high && !signs) return value;
    place arranged = temporary(in, 1);
    emit(in, (struct step){join_halves, .d = arranged, .a = value, .b = value, .sa = 16 * low,
                           .sb = 16 * high, .x = signs});
    return arranged;
}

static void lower_pack(struct instruction *in, const struct meaning *meaning) {
    const struct operand *low = &in->operands[1], *high = &in->operands[2];
    if (low->absolute || high->absolute || has_dpp(in)) return lower_vector(in, meaning);
    struct step step = {join_halves, .d = vector_register(in, in->operands)};
    step.a = raw_source(in, low, 'r');
    step.b = raw_source(in, high, 'r');
    step.sa = field_of(in, low, 'r', 0).shift;
    step.sb = field_of(in, high, 'r', 1).shift;
    step.x = (u32)low->negate << 15 | (u32)high->negate << 31;
    emit(in, step);
}
LANE_STEP(pack_halves, u32, u32, u32, u32, a | b << 16);
MEANING(lower_pack, pack_halves, "u=rr v_pack_b32_f16");

/* The low or the high part of a source. Floats have a register each, and the others a half. */
static place part_of(struct instruction *in, struct operand operand, char type, bool high) {
    if (type != 'f') return source(in, &operand, type, (struct field){16 * high, 16});
    bool is_register = operand.kind == VECTOR_REGISTER || operand.kind == SCALAR_REGISTER;
    if (high && !is_register && (operand.integer || operand.real))
        refuse(in, "the high half of a constant");
    operand.number += high;
    return source(in, &operand, type, WHOLE);
}

/* v_pk_NAME is v_NAME twice. The signature gives only the type. */
static void lower_twice(struct instruction *in, const struct meaning *meaning) {
    char type = *meaning->signature;
    bool saturates = strchr("ws", type) && modifier(in, "clamp");
    const struct meaning *single =
        variant_of("v_%s%s", in->name + strlen("v_pk_"), saturates ? ":clamp" : "");
    if (!single) return refuse(in, "an unknown modifier");
    struct selection selection = selection_of(in, 7);
    place target = vector_register(in, in->operands), results = temporary(in, 2);
    for (int part = 0; part < 2; part++) {
        struct step step = {single->run, .d = results + part * sizeof(row)};
        place *inputs[] = {&step.a, &step.b, &step.c};
        for (int i = 0; i < COUNT(inputs) && i + 1 < in->operand_count; i++) {
            struct operand operand = in->operands[i + 1];
            operand.negate = selection.negates[part] >> i & 1;
            *inputs[i] = part_of(in, operand, type, selection.takes_high[part] >> i & 1);
        }
        emit(in, step);
        finish_value(in, step.d, type);
    }
    if (type == 'f')
        return emit(in, (struct step){step_of("v_mov_b64"), .d = target, .a = results});
    insert_field(in, target, results, type, (struct field){0, 16}, false);
    insert_field(in, target, results + sizeof(row), type, (struct field){16, 16}, true);
}
MEANING(lower_twice, NULL,
        "f= v_pk_add_f32 v_pk_mul_f32 v_pk_fma_f32 "
        "h= v_pk_min_f16 v_pk_max_f16 v_pk_min_num_f16 v_pk_max_num_f16 v_pk_minimum_f16 "
        "v_pk_maximum_f16 "
        "w= v_pk_add_u16 v_pk_sub_u16 v_pk_mul_lo_u16 v_pk_mad_u16 v_pk_lshlrev_b16 "
        "v_pk_lshrrev_b16 v_pk_min_u16 v_pk_max_u16 "
        "s= v_pk_add_i16 v_pk_sub_i16 v_pk_mad_i16 v_pk_ashrrev_i16 v_pk_min_i16 v_pk_max_i16");

static void lower_packed_move(struct instruction *in, const struct meaning *meaning) {
    u32 takes_high = selection_of(in, 3).takes_high[0];
    place results = temporary(in, 2);
    for (int i = 0; i < 2; i++) {
        place from =
            raw_source(in, &in->operands[i + 1], 'U') + (takes_high >> i & 1) * sizeof(row);
        emit(in, (struct step){step_of("v_mov_b32"), .d = results + i * sizeof(row), .a = from});
    }
    emit(in,
         (struct step){step_of("v_mov_b64"), .d = vector_register(in, in->operands), .a = results});
}
MEANING(lower_packed_move, NULL, "v_pk_mov_b32");

/* Inner loops are made of the next ones, so they take both halves at once, eight in a vector. */
INLINE void on_both_halves(struct wave *w, const struct step *step,
                           __m256 (*compute)(__m256 a, __m256 b, __m256 c)) {
    const __m128i *a = (void *)row_at(w, step->a), *b = (void *)row_at(w, step->b);
    const __m128i *c = (void *)row_at(w, step->c);
    u32 *result = begin_write(w, step->d);
    for (int i = 0; i < LANES / 4; i++) {
        __m256 floats =
            compute(_mm256_cvtph_ps(a[i]), _mm256_cvtph_ps(b[i]), _mm256_cvtph_ps(c[i]));
        ((__m128i *)result)[i] = _mm256_cvtps_ph(floats, 0);
    }
    end_write(w, step->d, result, 1);
}

static inline __m256 eight_sums(__m256 a, __m256 b, __m256 c) { return a + b; }
static inline __m256 eight_products(__m256 a, __m256 b, __m256 c) { return a * b; }

static inline __m256 eight_clamped(__m256 a, __m256 b, __m256 c) {
    return _mm256_min_ps(_mm256_max_ps(a, _mm256_setzero_ps()), _mm256_set1_ps(1));
}

static inline __m256 eight_fused(__m256 a, __m256 b, __m256 c) {
    f32 sums[8];
#pragma GCC unroll 1
    for (int i = 0; i < 8; i++) sums[i] = fma_of_halves(a[i], b[i], c[i]);
    return _mm256_loadu_ps(sums);
}

STEP(add_halves) { on_both_halves(w, step, eight_sums); }
STEP(multiply_halves) { on_both_halves(w, step, eight_products); }
STEP(clamp_halves) { on_both_halves(w, step, eight_clamped); }

/* Rounding to a float first can go wrong only where that gives a point midway between two halves.
   Its lowest 12 bits are then 0, which is rare. A product alone is exact. */
STEP(fuse_halves) {
    const __m128i *a = (void *)row_at(w, step->a), *b = (void *)row_at(w, step->b);
    const __m128i *c = (void *)row_at(w, step->c);
    __m128i halves[LANES / 4];
    __m256i lowest_bits = _mm256_set1_epi32(-1);
    for (int i = 0; i < LANES / 4; i++) {
        __m256 addends = _mm256_cvtph_ps(c[i]);
        __m256 sums = _mm256_fmadd_ps(_mm256_cvtph_ps(a[i]), _mm256_cvtph_ps(b[i]), addends);
        __m256i exact = _mm256_cmpeq_epi32((__m256i)addends, _mm256_setzero_si256());
        lowest_bits = _mm256_min_epu32(lowest_bits, _mm256_slli_epi32((__m256i)sums, 20) | exact);
        halves[i] = _mm256_cvtps_ph(sums, 0);
    }
    if (_mm256_movemask_epi8(_mm256_cmpeq_epi32(lowest_bits, _mm256_setzero_si256())))
        return on_both_halves(w, step, eight_fused);
    u32 *result = begin_write(w, step->d);
    for (int i = 0; i < LANES / 4; i++) ((__m128i *)result)[i] = halves[i];
    end_write(w, step->d, result, 1);
}

static void lower_on_halves(struct instruction *in, const struct meaning *meaning) {
    struct selection selection = selection_of(in, 7);
    struct step step = {meaning->run, .d = vector_register(in, in->operands)};
    step.a = two_halves(in, selection, 0);
    step.b = two_halves(in, selection, 1);
    step.c = in->operand_count == 4 ? two_halves(in, selection, 2) : step.d;
    emit(in, step);
    if (modifier(in, "clamp")) emit(in, (struct step){clamp_halves, .d = step.d, .a = step.d});
}
MEANING(lower_on_halves, add_halves, "v_pk_add_f16");
MEANING(lower_on_halves, multiply_halves, "v_pk_mul_f16");
MEANING(lower_on_halves, fuse_halves, "v_pk_fma_f16 v_pk_fmac_f16");

/* Here op_sel_hi says which sources are halves. The signature gives the result's type. */
static void lower_mixed(struct instruction *in, const struct meaning *meaning) {
    struct selection selection = selection_of(in, 0);
    char type = *meaning->signature;
    place target = vector_register(in, in->operands);
    struct step step = {step_of("v_fma_f32"), .d = type == 'f' ? target : temporary(in, 1)};
    place *inputs[] = {&step.a, &step.b, &step.c};
    for (int i = 0; i < COUNT(inputs); i++) {
        struct field half = {16 * (selection.takes_high[0] >> i & 1), 16};
        bool is_half = selection.takes_high[1] >> i & 1;
        *inputs[i] = source(in, &in->operands[i + 1], is_half ? 'h' : 'f', is_half ? half : WHOLE);
    }
    emit(in, step);
    finish_value(in, step.d, type);
    struct field half = {strstr(in->name, "mixhi") ? 16 : 0, 16};
    if (type == 'h') insert_field(in, target, step.d, type, half, true);
}
MEANING(lower_mixed, NULL, "f= v_fma_mix_f32 h= v_fma_mixlo_f16 v_fma_mixhi_f16");
