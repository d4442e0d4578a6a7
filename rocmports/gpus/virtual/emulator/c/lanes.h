/* Reading and writing a wave's registers. Plain loops over lanes are left to the compiler's
   vectoriser; the few that it does badly use AVX2 by name. */
#pragma once
#include <immintrin.h>

#include "emulator.h"

#define FOR_LANES(lane) for (int lane = 0; lane < LANES; lane++)
/* For a loop in which no lane reads what another writes, though their rows may be the same. */
#define FOR_LANES_AT_ONCE(lane) _Pragma("GCC ivdep") FOR_LANES (lane)
#define FOR_LANES_IN(lane, lanes) \
    for (u64 rest = (lanes), lane; rest && (lane = _tzcnt_u64(rest), true); rest &= rest - 1)

/* Defines a step by what it does in one wave, `w`. */
#define STEP(name)                                                                  \
    INLINE void name##_in(struct wave *w, const struct step *step);                 \
    static void name(const struct step *restrict step, struct wave *const *waves) { \
        do name##_in(*waves, step);                                                 \
        while (*++waves);                                                           \
    }                                                                               \
    INLINE void name##_in(struct wave *w, const struct step *step)

INLINE u32 bits_of_f32(f32 value) {
    return (union {
               f32 from;
               u32 to;
           }){value}
        .to;
}
INLINE u64 bits_of_f64(f64 value) {
    return (union {
               f64 from;
               u64 to;
           }){value}
        .to;
}
INLINE f32 f32_with_bits(u32 bits) {
    return (union {
               u32 from;
               f32 to;
           }){bits}
        .to;
}
INLINE f64 f64_with_bits(u64 bits) {
    return (union {
               u64 from;
               f64 to;
           }){bits}
        .to;
}

/* One lane's value, in each type that an instruction can have. */
INLINE u32 get_u32(const u32 *rows, int lane) { return rows[lane]; }
INLINE i32 get_i32(const u32 *rows, int lane) { return rows[lane]; }
INLINE f32 get_f32(const u32 *rows, int lane) { return f32_with_bits(rows[lane]); }
INLINE u64 get_u64(const u32 *rows, int lane) { return rows[lane] | (u64)rows[lane + LANES] << 32; }
INLINE i64 get_i64(const u32 *rows, int lane) { return get_u64(rows, lane); }
INLINE f64 get_f64(const u32 *rows, int lane) { return f64_with_bits(get_u64(rows, lane)); }

INLINE void put_u32(u32 *rows, int lane, u32 value) { rows[lane] = value; }
INLINE void put_i32(u32 *rows, int lane, i32 value) { rows[lane] = value; }
INLINE void put_f32(u32 *rows, int lane, f32 value) { rows[lane] = bits_of_f32(value); }
INLINE void put_u64(u32 *rows, int lane, u64 value) {
    rows[lane] = value;
    rows[lane + LANES] = value >> 32;
}
INLINE void put_i64(u32 *rows, int lane, i64 value) { put_u64(rows, lane, value); }
INLINE void put_f64(u32 *rows, int lane, f64 value) { put_u64(rows, lane, bits_of_f64(value)); }

INLINE u64 scalar_pair(const struct wave *w, int number) { return *(const u64 *)&w->s[number]; }
INLINE mask mask_in(const struct wave *w, int number) { return *(const mask *)&w->s[number]; }
INLINE void set_mask(struct wave *w, int number, mask value) { *(mask *)&w->s[number] = value; }
INLINE mask exec(const struct wave *w) { return mask_in(w, EXEC); }

INLINE place place_of(int number) { return offsetof(struct wave, v) + number * sizeof(row); }
INLINE int row_number(place rows) { return (rows - place_of(0)) / sizeof(row); }
INLINE bool is_constant(place rows) { return rows >= sizeof(struct wave); }
INLINE u32 *row_at(const struct wave *w, place rows) {
    place base = (place)w & ((place)is_constant(rows) - 1);
    return __builtin_assume_aligned((void *)(base + rows), 64);
}

INLINE __m256i load_eight(const void *from) { return _mm256_loadu_si256(from); }
INLINE void store_eight(void *to, __m256i values) { _mm256_storeu_si256(to, values); }
INLINE bool is_zero(__m256i values) { return _mm256_testz_si256(values, values); }

/* Eight lanes from `first` on: -1 where the mask has a bit, and otherwise 0. */
INLINE __m256i eight_flags(mask bits, int first) {
    __m256i word = _mm256_set1_epi32(bits >> (first & 32));
    __m256i own = _mm256_slli_epi32(_mm256_setr_epi32(1, 2, 4, 8, 16, 32, 64, 128), first & 31);
    return _mm256_cmpeq_epi32(word & own, own);
}

INLINE void flags_of(mask bits, u32 *flags) {
    for (int i = 0; i < LANES; i += 8) store_eight(flags + i, eight_flags(bits, i));
}

/* The reverse of flags_of. */
INLINE mask mask_of(const u32 *flags) {
    mask bits = 0;
    for (int i = 0; i < LANES; i += 8)
        bits |= (mask)_mm256_movemask_ps((__m256)load_eight(flags + i)) << i;
    return bits;
}

OUT_OF_LINE void copy_lanes(u32 *to, const u32 *from, mask lanes, int rows) {
    for (; rows--; to += LANES, from += LANES)
        for (int i = 0; i < LANES; i += 8) {
            __m256i old = load_eight(to + i), new = load_eight(from + i);
            store_eight(to + i, _mm256_blendv_epi8(old, new, eight_flags(lanes, i)));
        }
}

/* A step computes every lane into the rows that this returns, and then calls end_write. Only the
   active lanes reach the register. */
INLINE u32 *begin_write(struct wave *w, place target) {
    return __builtin_assume_aligned(exec(w) == ALL_LANES ? (u8 *)w + target : (u8 *)w->aside, 64);
}

INLINE void end_write(struct wave *w, place target, const u32 *written, int rows) {
    if (__builtin_expect(written == w->aside[0], false))
        copy_lanes(row_at(w, target), written, exec(w), rows);
}

/* The same in one go, for a result whose lanes depend on other lanes of a source. */
INLINE void write_row(struct wave *w, place target, const void *values) {
    u32 *to = begin_write(w, target);
    for (int i = 0; i < LANES; i += 8) store_eight(to + i, load_eight((const u32 *)values + i));
    end_write(w, target, to, 1);
}

/* Gives each lane the value of the lane that `chosen` names. `to` must not be `from`. */
INLINE void permute_row(u32 *to, const u32 *from, const u32 *chosen) {
    for (int i = 0; i < LANES; i += 8) {
        __m256i lanes = load_eight(chosen + i);
        __m256i differences = lanes ^ _mm256_broadcastd_epi32(_mm256_castsi256_si128(lanes));
        if (_mm256_testz_si256(differences, _mm256_set1_epi32(~7))) { /* All from one vector. */
            __m256i source = load_eight(from + (_mm256_cvtsi256_si32(lanes) & ~7));
            store_eight(to + i, _mm256_permutevar8x32_epi32(source, lanes));
        } else {
            store_eight(to + i, _mm256_i32gather_epi32((const int *)from, lanes, 4));
        }
    }
}
