/* Matrix instructions: MFMA on gfx9, and WMMA on gfx11 and gfx12. They ignore EXEC.

   Each computes D = A * B + C, for one or more blocks of n by k, k by n and n by n. A lane holds
   some elements of one row of A, and the same of one column of B. A run of n lanes of a register
   holds one row of C or D. The instructions differ only in their types, and in where those lie. */
#include <sys/param.h>

#include "../instruction.h"
#include "../small_floats.h"

enum element { F64, F32, XF32, F16, BF16, FP8, BF8, I32, I8, U8, I4, U4, ELEMENTS };
static const struct {
    const char *name;
    int bits;
} elements[ELEMENTS] = {
    [F64] = {"f64", 64},   [F32] = {"f32", 32}, [XF32] = {"xf32", 32}, [F16] = {"f16", 16},
    [BF16] = {"bf16", 16}, [FP8] = {"fp8", 8},  [BF8] = {"bf8", 8},    [I32] = {"i32", 32},
    [I8] = {"i8", 8},      [U8] = {"iu8", 8},   [I4] = {"i4", 4},      [U4] = {"iu4", 4},
};

enum { MOST_HELD = 16, MOST_RESULTS = 32, LONGEST_K = 32 };

/* It is kept among the constant rows, so equal ones are shared. */
struct product {
    u8 a_type, b_type, result_type;
    u8 n, k, held, results; /* A lane holds `held` elements of A, and `results` of D. */
    u8 result_stride;       /* Results of 16 bits take every half, or on gfx11 every other one, */
    u8 result_half;         /* starting with this. */
    bool clamps;
    u16 k_starts[LONGEST_K]; /* Where each k starts, among A's or B's elements as rows. */
    /* For each run of lanes of each result, how far its row of A and its columns of B lie beyond.
     */
    u8 a_lanes[LANES], b_lanes[LANES];
};
_Static_assert(sizeof(struct product) <= 2 * sizeof(row), "It must fit in two rows.");

/* One element of every lane. Small integers are exact as floats, and so are their sums. */
INLINE void unpack_element(f32 *to, const u32 *rows, enum element type, int index,
                           const struct target *target) {
    int bits = elements[type].bits, shift = index * bits % 32, above = 32 - bits - shift;
    const u32 *from = rows + index * bits / 32 * LANES;
    struct float8 form = float8_on(target, type == BF8);
    switch (type) {
    case F16: widen_row(to, from, shift); break;
    case BF16:
        FOR_LANES (lane) to[lane] = f32_of_bf16(from[lane] >> shift);
        break;
    case XF32:
        FOR_LANES (lane) to[lane] = f32_with_bits(from[lane] & ~0x1fff);
        break;
    case FP8:
    case BF8:
        FOR_LANES (lane) to[lane] = f32_of_float8(from[lane] >> shift, form);
        break;
    case I4:
    case I8:
        FOR_LANES (lane) to[lane] = (i32)(from[lane] << above) >> (32 - bits);
        break;
    case U4:
    case U8:
        FOR_LANES (lane) to[lane] = (i32)(from[lane] << above >> (32 - bits));
        break;
    default: FOR_LANES (lane) to[lane] = get_f32(from, lane);
    }
}

static void unpack(f32 *to, const u32 *rows, enum element type, int count, const struct wave *w) {
    for (int i = 0; i < count; i++)
        unpack_element(to + i * LANES, rows, type, i, &w->group->job->target);
}

/* Takes 64 sums at once, so that the processor has independent ones to work on. */
INLINE void multiply_runs(f32 *sums, const f32 *a, const f32 *b, const struct product *p, int n) {
    for (int first = 0; first < p->results * LANES / n; first += 64 / n, sums += 64) {
        __m256 parts[8];
        for (int i = 0; i < 8; i++) parts[i] = _mm256_loadu_ps(sums + 8 * i);
        for (int k = 0; k < p->k; k++) {
            const f32 *as = a + p->k_starts[k], *bs = b + p->k_starts[k];
            for (int i = 0; i < 8; i++) {
                int run = first + 8 * i / n;
                __m256 columns = _mm256_loadu_ps(bs + p->b_lanes[run] + 8 * i % n);
                parts[i] = _mm256_fmadd_ps(_mm256_set1_ps(as[p->a_lanes[run]]), columns, parts[i]);
            }
        }
        for (int i = 0; i < 8; i++) _mm256_storeu_ps(sums + 8 * i, parts[i]);
    }
}

static void multiply_floats(f32 *sums, const f32 *a, const f32 *b, const struct product *p) {
    if (p->n == 16) return multiply_runs(sums, a, b, p, 16);
    if (p->n == 32) return multiply_runs(sums, a, b, p, 32);
    for (int i = 0; i < p->results * LANES; i++)
        for (int k = 0, run = i / p->n; k < p->k; k++)
            sums[i] = fmaf(a[p->k_starts[k] + p->a_lanes[run]],
                           b[p->k_starts[k] + p->b_lanes[run] + i % p->n], sums[i]);
}

/* A constant addend is the same for every result. */
INLINE const u32 *addend_rows(const struct wave *w, const struct step *step, int first) {
    return row_at(w, step->c) + (is_constant(step->c) ? 0 : first * LANES);
}

/* The half, counted through the registers, that holds a result of 16 bits. */
INLINE int half_of(const struct product *p, int r) { return r * p->result_stride + p->result_half; }

static void load_addends(f32 *sums, const struct wave *w, const struct step *step,
                         const struct product *p) {
    for (int r = 0; r < p->results; r++, sums += LANES) {
        if (p->result_type == I32)
            FOR_LANES (lane) sums[lane] = 0;
        else if (p->result_type == F32) unpack(sums, addend_rows(w, step, r), F32, 1, w);
        else
            unpack_element(sums, row_at(w, step->c), p->result_type,
                           is_constant(step->c) ? 0 : half_of(p, r), &w->group->job->target);
    }
}

static void store_results(f32 *sums, struct wave *w, const struct step *step,
                          const struct product *p) {
    u32 *to = row_at(w, step->d);
    for (int r = 0; r < p->results && p->result_type == I32; r++)
        FOR_LANES (lane) {
            i64 sum = (i64)(i32)sums[r * LANES + lane] + get_i32(addend_rows(w, step, r), lane);
            bool saturates = p->clamps && sum != (i32)sum;
            put_i32((u32 *)sums, r * LANES + lane,
                    !saturates ? sum
                    : sum < 0  ? INT32_MIN
                               : INT32_MAX);
        }
    if (elements[p->result_type].bits == 32) {
        memcpy(to, sums, p->results * sizeof(row));
        return;
    }
    for (int r = 0; r < p->results; r++, sums += LANES) {
        u32 *both = to + half_of(p, r) / 2 * LANES, shift = half_of(p, r) % 2 * 16;
        row rounded;
        if (p->result_type == F16) narrow_row(rounded, sums);
        else
            FOR_LANES (lane) rounded[lane] = bf16_of_f32(sums[lane]);
        FOR_LANES (lane) both[lane] = (both[lane] & 0xffff0000 >> shift) | rounded[lane] << shift;
    }
}

STEP(multiply_matrices) {
    const struct product *p = (const struct product *)step->x;
    _Alignas(32) f32 a[MOST_HELD * LANES], b[MOST_HELD * LANES], sums[MOST_RESULTS * LANES];
    unpack(a, row_at(w, step->a), p->a_type, p->held, w);
    unpack(b, row_at(w, step->b), p->b_type, p->held, w);
    load_addends(sums, w, step, p);
    multiply_floats(sums, a, b, p);
    store_results(sums, w, step, p);
}

/* A lane holds one element of each source, and at most four results. */
STEP(multiply_matrices_f64) {
    const struct product *p = (const struct product *)step->x;
    f64 a[LANES], b[LANES], sums[4][LANES];
    FOR_LANES (lane) a[lane] = get_f64(row_at(w, step->a), lane);
    FOR_LANES (lane) b[lane] = get_f64(row_at(w, step->b), lane);
    for (int r = 0; r < p->results; r++)
        FOR_LANES (lane) sums[r][lane] = get_f64(addend_rows(w, step, 2 * r), lane);
    for (int run = 0; run < p->results * LANES / p->n; run++)
        for (int k = 0; k < p->k; k++) {
            f64 *sum = (f64 *)sums + run * p->n, factor = a[p->k_starts[k] + p->a_lanes[run]];
            const f64 *columns = b + p->k_starts[k] + p->b_lanes[run];
            for (int j = 0; j < p->n; j++) sum[j] = fma(factor, columns[j], sum[j]);
        }
    for (int r = 0; r < p->results; r++)
        FOR_LANES (lane) put_f64(row_at(w, step->d) + 2 * r * LANES, lane, sums[r][lane]);
}

/* Takes a type off the start of a name, or returns ELEMENTS. */
static enum element next_type(const char **rest) {
    *rest += **rest == '_';
    for (enum element type = 0; type < ELEMENTS; type++) {
        if (!starts_with(*rest, elements[type].name)) continue;
        *rest += strlen(elements[type].name);
        return type;
    }
    return ELEMENTS;
}

/* Names read v_KIND_RESULT_NxNxK, then perhaps the blocks as in _4b, and one type or two. */
static bool read_shape(struct instruction *in, struct product *p) {
    const char *rest = in->name + strlen("v_mfma");
    int length = 0;
    p->result_type = next_type(&rest);
    sscanf(rest, "_%hhux%*dx%hhu%n", &p->n, &p->k, &length);
    rest += length;
    if (rest[0] == '_' && rest[1] >= '0' && rest[1] <= '9') rest = strchrnul(rest + 1, '_');
    p->a_type = next_type(&rest);
    p->b_type = *rest && strcmp(rest, "_1k") ? next_type(&rest) : p->a_type;
    return length && p->result_type != ELEMENTS && p->a_type != ELEMENTS && p->b_type != ELEMENTS &&
           p->k <= LONGEST_K;
}

/* Lanes go through the rows of A, then through the blocks, and then through groups of k. */
static void lay_out_sources(struct product *p, int blocks) {
    for (int k = 0; k < p->k; k++)
        p->k_starts[k] = k % p->held * LANES + k / p->held * blocks * p->n;
}

static void emit_product(struct instruction *in, const struct product *p) {
    const struct operand *operands = in->operands;
    row kept[2] = {0};
    memcpy(kept, p, sizeof *p);
    char type = p->result_type == F64 ? 'd' : p->result_type == F16 ? 'h' : 'u';
    if (operands[3].kind == SCALAR_REGISTER || (operands[3].kind == REAL && p->result_type == BF16))
        refuse(in, "an unknown operand");
    emit(in,
         (struct step){type == 'd' ? multiply_matrices_f64 : multiply_matrices,
                       .d = vector_register(in, operands), .a = vector_register(in, operands + 1),
                       .b = vector_register(in, operands + 2),
                       .c = raw_source(in, operands + 3, type), .x = constant_rows(kept)});
}

static void lower_mfma(struct instruction *in, const struct meaning *meaning) {
    struct product p = {0};
    if (LANES != 64 || !read_shape(in, &p)) return refuse(in, "an unknown instruction");
    p.held = in->operands[1].count * 32 / elements[p.a_type].bits;
    p.results = in->operands[0].count * 32 / elements[p.result_type].bits;
    if (!p.held || p.held > MOST_HELD || p.results > MOST_RESULTS || p.n < 4)
        return refuse(in, "an unknown operand");
    int n = p.n, blocks = p.results * LANES / (n * n);
    lay_out_sources(&p, blocks);
    for (int run = 0; run < p.results * LANES / n; run++) {
        int r = run * n / LANES, lane = run * n % LANES, block, i;
        if (p.result_type == F64) block = lane / n % blocks, i = 4 * r + lane / 16;
        else if (n == 4) block = lane / 4, i = r;
        else if (n == 16) block = r / 4, i = lane / 16 * 4 + r % 4;
        else block = r / 16, i = r % 16 / 4 * 8 + lane / 32 * 4 + r % 4;
        p.b_lanes[run] = block * n;
        p.a_lanes[run] = block * n + i;
    }
    emit_product(in, &p);
}
MEANING(lower_mfma, NULL, "v_mfma_*");

/* On gfx11, every group of 16 lanes holds all of A and B, and uses its own copy. */
static void lower_wmma(struct instruction *in, const struct meaning *meaning) {
    struct product p = {0};
    if (!read_shape(in, &p) || p.n != 16) return refuse(in, "an unknown instruction");
    bool on_gfx11 = in->draft->target.generation == 11;
    /* comgr writes the operands as for 32 lanes, so their sizes say nothing. */
    p.held = on_gfx11 ? p.k : MAX(p.k * 16 / LANES, 32 / elements[p.a_type].bits);
    p.results = 16 * 16 / LANES;
    p.result_stride = on_gfx11 ? 2 : 1;
    if (p.held > MOST_HELD) return refuse(in, "an unknown instruction");
    if (p.result_type == I32) {
        u32 signs = modifier_list(in, "neg_lo", 1, 0);
        enum element with_sign = p.a_type == U8 ? I8 : I4;
        if (signs & 1) p.a_type = with_sign;
        if (signs & 2) p.b_type = with_sign;
        p.clamps = modifier(in, "clamp");
    }
    if (on_gfx11 && elements[p.result_type].bits == 16)
        p.result_half = modifier_list(in, "op_sel", 1, 0) >> 2 & 1;
    lay_out_sources(&p, 1);
    for (int run = 0; run < 16; run++) {
        int r = run / (LANES / 16), group = run % (LANES / 16);
        p.b_lanes[run] = on_gfx11 ? 16 * group : 0;
        p.a_lanes[run] = on_gfx11 ? 16 * group + run : 8 * (group % 2) + 4 * (group / 2) + r;
    }
    emit_product(in, &p);
}
MEANING(lower_wmma, NULL, "v_wmma_*");
