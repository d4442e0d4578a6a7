/* The second step of every atomic. A signature is the size in bytes. */
#include <sys/param.h>

#include "../memory.h"
#include "../small_floats.h"

/* Gives a cell's new bits from its old ones, the lane's value, and the value that it expects. */
typedef u64 update(u64 old, u64 a, u64 expected);

static u64 update_cell(u8 *found, int size, update *compute, u64 a, u64 expected) {
    for (;;) {
        u64 old = size == 8 ? *(volatile u64 *)found : *(volatile u32 *)found;
        u64 new = compute(old, a, expected);
        if (size == 8 ? __sync_bool_compare_and_swap((u64 *)found, old, new)
                      : __sync_bool_compare_and_swap((u32 *)found, old, new))
            return old;
    }
}

/* Lanes take turns in order. One that is out of range gets 0. */
static void update_cells(const struct step *step, struct wave *const *waves, update *compute) {
    for (struct wave *w; (w = *waves); waves++) {
        const u32 *values = row_at(w, step->a), *expectations = row_at(w, step->b);
        u64 kept = step->size == 8 ? UINT64_MAX : UINT32_MAX;
        row olds[2] = {0};
        FOR_LANES_IN (lane, w->cells.reaching) {
            u8 *found = cell(w, w->cells.run, lane, step->size);
            u64 a = get_u64(values, lane) & kept, expected = get_u64(expectations, lane) & kept;
            put_u64((u32 *)olds, lane, update_cell(found, step->size, compute, a, expected));
        }
        copy_lanes(row_at(w, step->d), (u32 *)olds, exec(w), step->size / 4);
    }
}

static bool returns_old_value(struct instruction *in, enum space space) {
    if (space == LDS) return strstr(in->name, "_rtn");
    const char *hint = modifier(in, "th") ?: "";
    return modifier(in, "glc") || modifier(in, "sc0") || strstr(hint, "RETURN");
}

static void lower_atomic(struct instruction *in, const struct meaning *meaning) {
    struct access access = access_of(in, meaning, UPDATES);
    bool returns = returns_old_value(in, access.space);
    access.address = in->operands + (returns || access.space == BUFFER);
    const struct operand *data = access.space == BUFFER ? in->operands : access.address + 1;
    place value = vector_register(in, data), expected = value + access.size / 4 * sizeof(row);
    if (access.space == LDS && data[1].kind != ABSENT) expected = vector_register(in, data + 1);
    bool expected_is_first = strstr(in->name, "cmpst_"); /* In LDS, before gfx11. */
    lower_address(in, access);
    emit(in, (struct step){meaning->run,
                           .d = returns ? vector_register(in, in->operands) : temporary(in, 2),
                           .a = expected_is_first ? expected : value,
                           .b = expected_is_first ? value : expected, .size = access.size});
}

/* Defines an atomic by its new bits, as an expression of `old`, `a` and `expected`. */
#define ATOMIC(name, expression, spellings)                                   \
    static u64 name##_of(u64 old, u64 a, u64 expected) { return expression; } \
    static void name(const struct step *step, struct wave *const *waves) {    \
        update_cells(step, waves, name##_of);                                 \
    }                                                                         \
    MEANING(lower_atomic, name, spellings)

static u32 sum_of_halves(u32 old, u32 a, int shift) {
    return _cvtss_sh(_cvtsh_ss(old >> shift) + _cvtsh_ss(a >> shift), 0) << shift;
}

static u32 sum_of_bf16(u32 old, u32 a, int shift) {
    return bf16_of_f32(f32_of_bf16(old >> shift) + f32_of_bf16(a >> shift)) << shift;
}

ATOMIC(atomic_swap, a,
       "4= @swap_b32 @swap @storexchg_b32 @wrxchg_b32 8= @swap_b64 @swap_x2 @storexchg_b64 "
       "@wrxchg_b64");
ATOMIC(atomic_swap_if, old == expected ? a : old,
       "4= @cmpswap_b32 @cmpswap @cmpstore_b32 @cmpst_b32 "
       "8= @cmpswap_b64 @cmpswap_x2 @cmpstore_b64 @cmpst_b64");
ATOMIC(atomic_add, old + a, "4= @add_u32 @add 8= @add_u64 @add_x2");
ATOMIC(atomic_subtract, old - a, "4= @sub_u32 @sub 8= @sub_u64 @sub_x2");
ATOMIC(atomic_and, old & a, "4= @and_b32 @and 8= @and_b64 @and_x2");
ATOMIC(atomic_or, old | a, "4= @or_b32 @or 8= @or_b64 @or_x2");
ATOMIC(atomic_xor, old ^ a, "4= @xor_b32 @xor 8= @xor_b64 @xor_x2");
ATOMIC(atomic_increment, old >= a ? 0 : old + 1, "4= @inc_u32 @inc 8= @inc_u64 @inc_x2");
ATOMIC(atomic_decrement, !old || old > a ? a : old - 1, "4= @dec_u32 @dec 8= @dec_u64 @dec_x2");
ATOMIC(atomic_min, MIN(old, a), "4= @min_u32 @umin 8= @min_u64 @umin_x2");
ATOMIC(atomic_max, MAX(old, a), "4= @max_u32 @umax 8= @max_u64 @umax_x2");
ATOMIC(atomic_min_i32, MIN((i32)old, (i32)a), "4= @min_i32 @smin");
ATOMIC(atomic_max_i32, MAX((i32)old, (i32)a), "4= @max_i32 @smax");
ATOMIC(atomic_min_i64, MIN((i64)old, (i64)a), "8= @min_i64 @smin_x2");
ATOMIC(atomic_max_i64, MAX((i64)old, (i64)a), "8= @max_i64 @smax_x2");
ATOMIC(atomic_add_f32, bits_of_f32(f32_with_bits(old) + f32_with_bits(a)), "4= @add_f32");
ATOMIC(atomic_add_f64, bits_of_f64(f64_with_bits(old) + f64_with_bits(a)), "8= @add_f64");
ATOMIC(atomic_add_halves, sum_of_halves(old, a, 0) | sum_of_halves(old, a, 16), "4= @pk_add_f16");
ATOMIC(atomic_add_bf16, sum_of_bf16(old, a, 0) | sum_of_bf16(old, a, 16), "4= @pk_add_bf16");
ATOMIC(atomic_min_f32, bits_of_f32(fminf(f32_with_bits(old), f32_with_bits(a))),
       "4= @min_f32 @min_num_f32 @fmin");
ATOMIC(atomic_max_f32, bits_of_f32(fmaxf(f32_with_bits(old), f32_with_bits(a))),
       "4= @max_f32 @max_num_f32 @fmax");
ATOMIC(atomic_min_f64, bits_of_f64(fmin(f64_with_bits(old), f64_with_bits(a))),
       "8= @min_f64 @min_num_f64 @fmin_x2");
ATOMIC(atomic_max_f64, bits_of_f64(fmax(f64_with_bits(old), f64_with_bits(a))),
       "8= @max_f64 @max_num_f64 @fmax_x2");
