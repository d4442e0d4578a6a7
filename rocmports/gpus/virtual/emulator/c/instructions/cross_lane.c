/* Instructions in which a lane reads another lane. */
#include "../instruction.h"

STEP(read_first_lane) { w->s[step->sd] = row_at(w, step->a)[exec(w) ? _tzcnt_u64(exec(w)) : 0]; }
STEP(read_lane) { w->s[step->sd] = row_at(w, step->a)[(w->s[step->sb] | step->y) % LANES]; }
STEP(write_lane) {
    row_at(w, step->d)[(w->s[step->sb] | step->y) % LANES] = w->s[step->sa] | step->x;
}

static void lower_one_lane(struct instruction *in, const struct meaning *meaning) {
    struct step step = {.run = meaning->run};
    if (meaning->run != read_first_lane)
        step.sb = scalar_source(in, &in->operands[2], 'u', &step.y);
    if (meaning->run == write_lane) {
        step.d = vector_register(in, in->operands);
        step.sa = scalar_source(in, &in->operands[1], 'u', &step.x);
    } else {
        step.sd = scalar_result(in, in->operands);
        step.a = vector_register(in, &in->operands[1]);
    }
    emit(in, step);
}
MEANING(lower_one_lane, read_first_lane, "v_readfirstlane_b32");
MEANING(lower_one_lane, read_lane, "v_readlane_b32");
MEANING(lower_one_lane, write_lane, "v_writelane_b32");

/* In these two, a lane names another by a byte address plus x. y masks the lanes within reach. */
INLINE u32 named_lane(const u32 *addresses, int lane, const struct step *step) {
    return (lane & ~(u32)step->y) | ((addresses[lane] + (u32)step->x) / 4 & (u32)step->y);
}

/* An inactive lane gives 0. */
OUT_OF_LINE void pull_from_anywhere(struct wave *w, const struct step *step) {
    const u32 *addresses = row_at(w, step->a), *from = row_at(w, step->b);
    row offered, chosen, result;
    flags_of(exec(w), offered);
    FOR_LANES (lane) offered[lane] &= from[lane];
    FOR_LANES (lane) chosen[lane] = named_lane(addresses, lane, step);
    permute_row(result, offered, chosen);
    write_row(w, step->d, result);
}

/* Reductions exchange values between lanes whose numbers differ in the same bits, which is quick.
 */
STEP(pull) {
    const u32 *addresses = row_at(w, step->a), *from = row_at(w, step->b);
    u32 first = addresses[0], flipped = first / 4;
    __m256i within = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), differences = {0};
    __m256i expected = _mm256_slli_epi32(within, 2) ^ _mm256_set1_epi32(first);
    for (int i = 0; i < LANES; i += 8)
        differences |= load_eight(addresses + i) ^ expected ^ _mm256_set1_epi32(4 * i);
    if (!is_zero(differences) || exec(w) != ALL_LANES || step->x || flipped > step->y)
        return pull_from_anywhere(w, step);
    __m256i picks = _mm256_srli_epi32(expected, 2), result[LANES / 8];
    for (int i = 0; i < LANES; i += 8)
        result[i / 8] = _mm256_permutevar8x32_epi32(load_eight(from + (i ^ (flipped & ~7))), picks);
    for (int i = 0; i < LANES; i += 8) store_eight(row_at(w, step->d) + i, result[i / 8]);
}

STEP(push) {
    row result = {0};
    FOR_LANES_IN (lane, exec(w))
        result[named_lane(row_at(w, step->a), lane, step)] = row_at(w, step->b)[lane];
    write_row(w, step->d, result);
}

/* gfx10 and gfx11 permute each half of a wave of 64 on its own. */
static void lower_permute(struct instruction *in, const struct meaning *meaning) {
    int generation = in->draft->target.generation;
    emit(in, (struct step){meaning->run, .d = vector_register(in, in->operands),
                           .a = vector_register(in, in->operands + 1),
                           .b = vector_register(in, in->operands + 2),
                           .x = modifier_number(in, "offset", 0),
                           .y = generation == 10 || generation == 11 ? 31 : LANES - 1});
}
MEANING(lower_permute, pull, "ds_bpermute_b32");
MEANING(lower_permute, push, "ds_permute_b32");

static int swizzled_lane(struct instruction *in, const char *pattern, int lane) {
    int n[4];
    char bits[6];
    if (sscanf(pattern, "swizzle(QUAD_PERM,%d,%d,%d,%d", n, n + 1, n + 2, n + 3) == 4)
        return (lane & ~3) | n[lane & 3];
    if (sscanf(pattern, "swizzle(BROADCAST,%d,%d", n, n + 1) == 2) return (lane & -n[0]) | n[1];
    if (sscanf(pattern, "swizzle(SWAP,%d", n) == 1) return lane ^ n[0];
    if (sscanf(pattern, "swizzle(REVERSE,%d", n) == 1) return lane ^ (n[0] - 1);
    if (sscanf(pattern, "swizzle(BITMASK_PERM,\"%5[01pi]", bits) != 1) {
        refuse(in, "an unknown swizzle");
        return lane;
    }
    for (int i = 0, bit = 16; bits[i]; i++, bit /= 2) {
        if (bits[i] == '0') lane &= ~bit;
        if (bits[i] == '1') lane |= bit;
        if (bits[i] == 'i') lane ^= bit;
    }
    return lane;
}

static void lower_swizzle(struct instruction *in, const struct meaning *meaning) {
    const char *pattern = modifier(in, "offset") ?: "swizzle(BROADCAST,32,0)";
    row addresses[2] = {0};
    FOR_LANES (lane) addresses[0][lane] = 4 * swizzled_lane(in, pattern, lane);
    emit(in,
         (struct step){pull, .d = vector_register(in, in->operands), .a = constant_rows(addresses),
                       .b = vector_register(in, in->operands + 1), .y = 31});
}
MEANING(lower_swizzle, NULL, "ds_swizzle_b32");

/* b and c hold four bits for each lane of a row of 16. x is 16 if lanes read the other row. */
STEP(permute_rows) {
    enum { FETCHES_INACTIVE = 1, ZERO_IF_INACTIVE = 2 };
    u64 selectors = row_at(w, step->b)[0] | (u64)row_at(w, step->c)[0] << 32;
    mask offered = step->y & FETCHES_INACTIVE ? ALL_LANES : exec(w);
    row result;
    FOR_LANES (lane) {
        int from = ((lane & ~15) ^ step->x) | (selectors >> 4 * (lane & 15) & 15);
        u32 otherwise = step->y & ZERO_IF_INACTIVE ? 0 : row_at(w, step->d)[lane];
        result[lane] = offered >> from & 1 ? row_at(w, step->a)[from] : otherwise;
    }
    write_row(w, step->d, result);
}

static void lower_permute_rows(struct instruction *in, const struct meaning *meaning) {
    struct step step = {permute_rows, .d = vector_register(in, in->operands)};
    step.a = vector_register(in, in->operands + 1);
    step.b = raw_source(in, in->operands + 2, 'u');
    step.c = raw_source(in, in->operands + 3, 'u');
    step.x = strstr(in->name, "x16") ? 16 : 0;
    step.y = modifier_list(in, "op_sel", 1, 0);
    emit(in, step);
}
MEANING(lower_permute_rows, NULL, "v_permlane16_b32 v_permlanex16_b32");

/* In a wave of 32, it does nothing. */
STEP(swap_wave_halves) {
    row result;
    FOR_LANES (lane) result[lane] = row_at(w, step->a)[(lane + 32) % LANES];
    if (LANES == 64) write_row(w, step->d, result);
}
MEANING(lower_vector, swap_wave_halves, "u=u v_permlane64_b32");
