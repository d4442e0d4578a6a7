/* Turns operands into plain rows. Every modifier is a step of its own, before or after the
   instruction's, so that no instruction has to know of them. */
#include <float.h>
#include <search.h>

#include "../instruction.h"
#include "../small_floats.h"

STEP(broadcast) {
    u32 *to = row_at(w, step->d), value = w->s[step->sa];
    FOR_LANES (lane) to[lane] = value;
}

STEP(widen_half) {
    u32 *result = begin_write(w, step->d);
    widen_row((f32 *)result, row_at(w, step->a), step->x);
    end_write(w, step->d, result, 1);
}

/* In these two, `size` is the field's shift, x its mask, and y the mask of what is kept. */
LANE_STEP(merge_field, u32, u32, u32, u32, (a << step->size & (u32)step->x) | (b & (u32)step->y));
STEP(merge_half) {
    const u32 *old = row_at(w, step->b);
    row halves;
    narrow_row(halves, (f32 *)row_at(w, step->a));
    FOR_LANES (lane) halves[lane] = halves[lane] << step->size | (old[lane] & (u32)step->y);
    write_row(w, step->d, halves);
}

LANE_STEP(unsigned_field, u32, u32, u32, u32, a << (u32)step->x >> (u32)step->y);
LANE_STEP(signed_field, i32, u32, u32, u32, (i32)(a << (u32)step->x) >> (u32)step->y);
LANE_STEP(change_sign, u32, u32, u32, u32, (a & ~(u32)step->x) ^ (u32)step->y);
LANE_STEP(change_sign_64, u64, u64, u32, u32, (a & ~step->x) ^ step->y);
LANE_STEP(clamp_f32, f32, f32, u32, u32, a > 1 ? 1 : a > 0 ? a : 0);
LANE_STEP(clamp_f64, f64, f64, u32, u32, a > 1 ? 1 : a > 0 ? a : 0);

INLINE f32 smallest_kept(const struct wave *w) {
    return w->s[DENORMAL_MODE] & KEEPS_F32 ? 0 : FLT_MIN;
}
LANE_STEP(flush_denormal, f32, f32, u32, u32, fabsf(a) < smallest_kept(w) ? copysignf(0, a) : a);

static bool is_wide(char type) { return strchr("UId", type); }

place temporary(struct instruction *in, int rows) {
    if (in->draft->temporaries + rows > ROWS - FIRST_TEMPORARY) refuse(in, "too many temporaries");
    else in->draft->temporaries += rows;
    return place_of(ROWS - in->draft->temporaries);
}

static int compare_rows(const void *left, const void *right) {
    return memcmp(left, right, 2 * sizeof(row));
}

/* Constants are shared, and never freed. */
place constant_rows(const row values[2]) {
    static void *known;
    void **found = tfind(values, &known, compare_rows);
    if (found) return (place)*found;
    void *copy = memcpy(aligned_alloc(64, 2 * sizeof(row)), values, 2 * sizeof(row));
    tsearch(copy, &known, compare_rows);
    return (place)copy;
}

/* The same value in every lane. */
place constant(u64 value) {
    row values[2];
    FOR_LANES (lane) put_u64((u32 *)values, lane, value);
    return constant_rows(values);
}

/* A literal has 32 bits. They are the high half of a double, and the low half of an integer. */
static u64 constant_bits(struct instruction *in, const struct operand *operand, char type) {
    bool is_short_literal = operand->kind == LITERAL && !(operand->integer >> 32);
    if (is_short_literal && type == 'd') return operand->integer << 32;
    if (is_short_literal && type == 'I') return (i32)operand->integer;
    if (operand->kind == LITERAL || operand->kind == INTEGER) return operand->integer;
    if (operand->kind == REAL && is_wide(type)) return bits_of_f64(operand->real);
    if (operand->kind == REAL && strchr("hrp", type)) return _cvtss_sh(operand->real, 0);
    if (operand->kind == REAL && strchr("ufb", type)) return bits_of_f32(operand->real);
    if (operand->kind == OTHER && is_wide(type)) {
        if (!strcmp(operand->text, "src_shared_base")) return (u64)LDS_APERTURE << 32;
        if (!strcmp(operand->text, "src_private_base")) return (u64)SCRATCH_APERTURE << 32;
    }
    refuse(in, "an unknown operand");
    return 0;
}

place vector_register(struct instruction *in, const struct operand *operand) {
    if (operand->kind != VECTOR_REGISTER) refuse(in, "an unknown operand");
    return place_of(operand->number);
}

/* Returns a register and gives a constant, of which one is zero. A step uses the two or-ed. */
u8 scalar_source(struct instruction *in, const struct operand *operand, char type, u64 *bits) {
    bool is_register = operand->kind == SCALAR_REGISTER;
    *bits = is_register || operand->kind == OFF ? 0 : constant_bits(in, operand, type);
    return is_register ? operand->number : ZERO;
}

u8 scalar_result(struct instruction *in, const struct operand *operand) {
    if (operand->kind != SCALAR_REGISTER) refuse(in, "an unknown operand");
    return operand->number == ZERO ? SINK : operand->number;
}

/* Sets a mask of lanes to another one, with `bits` added. */
void copy_mask(struct instruction *in, u8 to, u8 from, mask bits) {
    handler *move = step_of(LANES == 32 ? "s_mov_b32" : "s_mov_b64");
    emit(in, (struct step){move, .sd = to, .sa = from, .x = bits});
}

/* A source's bits in each lane, without its modifiers. */
place raw_source(struct instruction *in, const struct operand *operand, char type) {
    if (operand->kind == VECTOR_REGISTER) return place_of(operand->number);
    if (operand->kind != SCALAR_REGISTER) return constant(constant_bits(in, operand, type));
    if (operand->number == ZERO) return constant(0);
    int count = is_wide(type) ? 2 : 1;
    place rows = temporary(in, count);
    for (int i = 0; i < count; i++)
        emit(in, (struct step){broadcast, .d = rows + i * sizeof(row), .sa = operand->number + i});
    return rows;
}

static place through(struct instruction *in, handler *run, place value, u64 x, u64 y) {
    place result = temporary(in, run == change_sign_64 ? 2 : 1);
    emit(in, (struct step){run, .d = result, .a = value, .x = x, .y = y});
    return result;
}

static place extract(struct instruction *in, place value, struct field field, bool is_signed) {
    int above = 32 - field.shift - field.width;
    return through(in, is_signed ? signed_field : unsigned_field, value, above, 32 - field.width);
}

/* A source as its instruction sees it: one field of it, with its modifiers applied. */
place source(struct instruction *in, const struct operand *operand, char type, struct field field) {
    place value = raw_source(in, operand, type);
    if (type == 'h') {
        if (field.width < 16) refuse(in, "a byte as a half");
        value = through(in, widen_half, value, field.shift, 0);
    } else if (field.width < 32) {
        bool is_signed = operand->extend_sign || (type == 's' && field.width == 16);
        value = extract(in, value, field, is_signed);
        if (type == 'w' && is_signed) value = extract(in, value, (struct field){0, 16}, false);
    }
    if (type == 'f' && in->draft->flushes) value = through(in, flush_denormal, value, 0, 0);
    if (!operand->absolute && !operand->negate) return value;
    if (!strchr("fbhrd", type)) refuse(in, "a sign modifier on an integer");
    u64 sign = type == 'd' ? 1ull << 63 : type == 'r' ? 1u << 15 : 1u << 31;
    handler *change = type == 'd' ? change_sign_64 : change_sign;
    return through(in, change, value, operand->absolute * sign, operand->negate * sign);
}

/* Scales, clamps and flushes a result in its place, as its modifiers and the kernel ask. */
void finish_value(struct instruction *in, place value, char type) {
    if (!strchr("fhd", type)) return;
    bool is_double = type == 'd';
    f64 factor = (f64)modifier_number(in, "mul", 1) / modifier_number(in, "div", 1);
    if (factor != 1) {
        place scale = constant(is_double ? bits_of_f64(factor) : bits_of_f32(factor));
        handler *multiply = step_of(is_double ? "v_mul_f64" : "v_mul_f32");
        emit(in, (struct step){multiply, .d = value, .a = value, .b = scale});
    }
    if (modifier(in, "clamp"))
        emit(in, (struct step){is_double ? clamp_f64 : clamp_f32, .d = value, .a = value});
    if (type == 'f' && in->draft->flushes)
        emit(in, (struct step){flush_denormal, .d = value, .a = value});
}

/* Writes a field of a register. A half is rounded on the way. */
void insert_field(struct instruction *in, place target, place value, char type, struct field field,
                  bool keep_the_rest) {
    u32 bits = ((1ull << field.width) - 1) << field.shift;
    if (type == 'h' && field.width < 16) refuse(in, "a byte as a half");
    emit(in,
         (struct step){type == 'h' ? merge_half : merge_field, .d = target, .a = value, .b = target,
                       .size = field.shift, .x = bits, .y = keep_the_rest ? ~bits : 0});
}
