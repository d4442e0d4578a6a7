/* Dot products of the parts of two registers, added to a third. */
#include "../small_floats.h"
#include "packed.h"

STEP(dot_halves) {
    f32 a[2][LANES], b[2][LANES];
    for (int half = 0; half < 2; half++) {
        widen_row(a[half], row_at(w, step->a), 16 * half);
        widen_row(b[half], row_at(w, step->b), 16 * half);
    }
    const f32 *c = (f32 *)row_at(w, step->c);
    FOR_LANES (lane) a[0][lane] = a[0][lane] * b[0][lane] + a[1][lane] * b[1][lane] + c[lane];
    write_row(w, step->d, a[0]);
}

LANE_STEP(dot_bf16, f32, u32, u32, f32,
          f32_of_bf16(a) * f32_of_bf16(b) + f32_of_bf16(a >> 16) * f32_of_bf16(b >> 16) + c);

/* The forms with no third source add to their result. */
static void lower_float_dot(struct instruction *in, const struct meaning *meaning) {
    struct selection selection = selection_of(in, 7);
    struct operand addend = in->operands[in->operand_count == 4 ? 3 : 0];
    struct step step = {meaning->run, .d = vector_register(in, in->operands)};
    addend.negate = selection.negates[0] >> 2 & 1;
    if (selection.negates[1] >> 2) refuse(in, "an unknown modifier");
    for (int i = 1; i <= 2 && meaning->run == dot_bf16; i++)
        if (in->operands[i].kind == REAL) refuse(in, "an unknown operand");
    step.a = two_halves(in, selection, 0);
    step.b = two_halves(in, selection, 1);
    step.c = source(in, &addend, 'f', WHOLE);
    emit(in, step);
    finish_value(in, step.d, 'f');
}
MEANING(lower_float_dot, dot_halves, "v_dot2_f32_f16 v_dot2acc_f32_f16 v_dot2c_f32_f16");
MEANING(lower_float_dot, dot_bf16, "v_dot2_f32_bf16 v_dot2acc_f32_bf16");

/* The two bits of `signs` say whether the parts of a and of b are signed. */
INLINE i32 dot_of_parts(u32 a, u32 b, u32 signs, int width) {
    u32 part = (1 << width) - 1, sum = 0;
    u32 sign_a = (signs & 1) << (width - 1), sign_b = (signs >> 1 & 1) << (width - 1);
    for (int shift = 0; shift < 32; shift += width)
        sum +=
            (((a >> shift & part) ^ sign_a) - sign_a) * (((b >> shift & part) ^ sign_b) - sign_b);
    return sum;
}
LANE_STEP(dot_nibbles, u32, u32, u32, u32, dot_of_parts(a, b, step->y, 4) + c);
LANE_STEP(dot_bytes, u32, u32, u32, u32, dot_of_parts(a, b, step->y, 8) + c);
LANE_STEP(dot_shorts, u32, u32, u32, u32, dot_of_parts(a, b, step->y, 16) + c);

/* With `clamp`, the addend is added by a step of its own, which saturates. */
static void lower_integer_dot(struct instruction *in, const struct meaning *meaning) {
    const struct operand *operands = in->operands;
    bool is_signed = strstr(in->name, "_i32"),
         clamps = meaning->run != dot_shorts && modifier(in, "clamp");
    place target = vector_register(in, operands);
    place addend = raw_source(in, operands + (in->operand_count == 4 ? 3 : 0), 'u');
    struct step step = {meaning->run, .d = clamps ? temporary(in, 1) : target};
    step.a = raw_source(in, operands + 1, 'u');
    step.b = raw_source(in, operands + 2, 'u');
    step.c = clamps ? constant(0) : addend;
    step.y = strstr(in->name, "_iu") ? modifier_list(in, "neg_lo", 1, 0) : is_signed ? 3 : 0;
    emit(in, step);
    handler *add_clamped = step_of(is_signed ? "v_add_i32:clamp" : "v_add_u32:clamp");
    if (clamps) emit(in, (struct step){add_clamped, .d = target, .a = step.d, .b = addend});
}
MEANING(lower_integer_dot, dot_nibbles,
        "v_dot8_i32_iu4 v_dot8_i32_i4 v_dot8c_i32_i4 v_dot8_u32_u4");
MEANING(lower_integer_dot, dot_bytes, "v_dot4_i32_iu8 v_dot4_i32_i8 v_dot4c_i32_i8 v_dot4_u32_u8");
MEANING(lower_integer_dot, dot_shorts, "v_dot2_i32_i16 v_dot2c_i32_i16 v_dot2_u32_u16");
