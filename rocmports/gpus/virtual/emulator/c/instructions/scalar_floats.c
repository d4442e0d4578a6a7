/* Scalar instructions on floats, since gfx1150. Each runs its vector twin, with all lanes active
   and the same value in each, and keeps the first lane. */
#include "../instruction.h"

static void lower_with_all_lanes(struct instruction *in, const struct meaning *twin) {
    copy_mask(in, SAVED_EXEC, EXEC, 0);
    copy_mask(in, EXEC, ZERO, ALL_LANES);
    twin->lower(in, twin);
    copy_mask(in, EXEC, SAVED_EXEC, 0);
}

/* A half clears the other half of its register. */
STEP(keep_first_lane) { w->s[step->sd] = row_at(w, step->a)[0] & step->x; }

static void lower_scalar_float(struct instruction *in, const struct meaning *meaning) {
    const char *name = strstr(in->name, "s_") + strlen("s_");
    bool from_high_half = !strcmp(name, "cvt_hi_f32_f16");
    const struct meaning *twin = variant_of("v_%s", from_high_half ? "cvt_f32_f16" : name);
    if (!twin) return refuse(in, "an unknown instruction");
    if (from_high_half) in->operands[1].half = 'h';
    u8 result = scalar_result(in, in->operands);
    place rows = raw_source(in, in->operands, 'u'); /* s_fmac adds to its result. */
    if (is_constant(rows)) return;                  /* The result is not wanted. */
    in->operands[0] = (struct operand){VECTOR_REGISTER, row_number(rows), .count = 1};
    lower_with_all_lanes(in, twin);
    u32 kept = *twin->signature == 'h' ? 0xffff : UINT32_MAX;
    emit(in, (struct step){keep_first_lane, .sd = result, .a = rows, .x = kept});
}
MEANING(lower_scalar_float, NULL, "s_[!c]*_f16 s_[!c]*_f32 s_ceil_* s_cvt_* v_s_*");

static void lower_scalar_comparison(struct instruction *in, const struct meaning *meaning) {
    memmove(in->operands + 1, in->operands, in->operand_count++ * sizeof *in->operands);
    in->operands[0] = (struct operand){SCALAR_REGISTER, .number = SPARE};
    lower_with_all_lanes(in, &(struct meaning){.lower = lower_comparison});
    emit(in, (struct step){step_of("s_cmp_lg_u32"), .sd = SINK, .sa = SPARE, .sb = ZERO});
}
MEANING(lower_scalar_comparison, NULL, "s_cmp_*_f16 s_cmp_*_f32");
