/* An instruction as the disassembler wrote it, and the means of lowering it to steps. */
#pragma once
#include "lanes.h"

enum operand_kind { ABSENT, VECTOR_REGISTER, SCALAR_REGISTER, INTEGER, LITERAL, REAL, OFF, OTHER };
struct operand {
    enum operand_kind kind;
    int number, count; /* Of registers. */
    char half;         /* 'l', 'h' or 0. */
    bool negate, absolute, extend_sign;
    i64 integer;
    f64 real;
    const char *text;
};

struct modifier {
    const char *name, *value;
    bool used;
};

enum indexing { NOT_INDEXED, INDEXED_SOURCE, INDEXED_RESULT };
enum { MAX_STEPS = 1024, MAX_STEPS_PER_INSTRUCTION = 64 };

/* A block that is being made: what carries over from one instruction to the next. */
struct draft {
    struct target target;
    bool flushes, sanitize, ended;
    enum indexing indexing;
    int temporaries, step_count;
    struct step steps[MAX_STEPS];
};

struct instruction {
    struct draft *draft;
    u64 address, size;
    char words[320], *name;
    struct operand operands[8];
    struct modifier modifiers[12];
    int operand_count, modifier_count;
    const char *refusal;
};

/* What a mnemonic means: the function that lowers it, and what that function needs to know.

   A signature has a letter for each operand: results, then '=', then sources.
     u  32 bits             U  64 bits              I  64 bits, signed
     w  16 bits             s  16 bits, signed      m  a mask of lanes
     f  a float             d  a double             h  a half, computed as a float
     b  a float's bits      r  a half's bits        p  two halves
     k  a signed constant of 16 bits                +  the result, as a source that is left out */
struct meaning;
typedef void lowering(struct instruction *in, const struct meaning *meaning);
struct meaning {
    lowering *lower;
    handler *run;
    char name[48], signature[12];
};

/* Adds to the table of meanings. `spellings` holds signatures, each followed by the mnemonics that
   have it. A mnemonic may hold wildcards, and NAME:clamp is NAME with that modifier. */
struct definition {
    lowering *lower;
    handler *run;
    const char *spellings;
};
#define MEANING(lower, run, spellings)                   \
    static const struct definition NUMBERED(__COUNTER__) \
        __attribute__((used, section("definitions"), aligned(8))) = {lower, run, spellings}
#define NUMBERED(number) JOINED(definition_, number)
#define JOINED(left, right) left##right

/* Defines a step that computes an expression of a, b and c in each lane. D, A, B and C are the
   types of the result and of those three. */
#define LANE_STEP(name, D, A, B, C, expression)                                                 \
    STEP(name) {                                                                                \
        const u32 *as = row_at(w, step->a), *bs = row_at(w, step->b), *cs = row_at(w, step->c); \
        u32 *result = begin_write(w, step->d);                                                  \
        FOR_LANES_AT_ONCE (lane) {                                                              \
            __attribute__((unused)) A a = get_##A(as, lane);                                    \
            __attribute__((unused)) B b = get_##B(bs, lane);                                    \
            __attribute__((unused)) C c = get_##C(cs, lane);                                    \
            put_##D(result, lane, expression);                                                  \
        }                                                                                       \
        end_write(w, step->d, result, sizeof(D) / 4);                                           \
    }                                                                                           \
    handler name

/* These define a vector instruction: with four types, with one, or with one on each side. */
#define MIXED(name, D, A, B, C, expression, spellings) \
    LANE_STEP(name, D, A, B, C, expression);                \
    MEANING(lower_vector, name, spellings)
#define VECTOR(name, T, expression, spellings) MIXED(name, T, T, T, T, expression, spellings)
#define CONVERT(name, D, A, expression, spellings) MIXED(name, D, A, A, A, expression, spellings)

/* decoding/parse.c */
void parse(struct instruction *in, const char *text);
const char *modifier(struct instruction *in, const char *name);
i64 modifier_number(struct instruction *in, const char *name, i64 otherwise);
u32 modifier_list(struct instruction *in, const char *name, int bits_each, u32 otherwise);
bool starts_with(const char *text, const char *start);

/* decoding/table.c */
const struct meaning *meaning_of(const char *name);
const struct meaning *variant_of(const char *format, ...) __attribute__((format(printf, 1, 2)));
handler *step_of(const char *name);
const char *translate(struct draft *draft, const char *text, u64 address, u64 size);
void refuse(struct instruction *in, const char *why);
void emit(struct instruction *in, struct step step);

/* decoding/operands.c */
struct field {
    int shift, width;
};
static const struct field WHOLE = {0, 32};
place temporary(struct instruction *in, int rows);
place constant_rows(const row values[2]);
place constant(u64 value);
place vector_register(struct instruction *in, const struct operand *operand);
u8 scalar_source(struct instruction *in, const struct operand *operand, char type, u64 *bits);
u8 scalar_result(struct instruction *in, const struct operand *operand);
void copy_mask(struct instruction *in, u8 to, u8 from, mask bits);
place raw_source(struct instruction *in, const struct operand *operand, char type);
place source(struct instruction *in, const struct operand *operand, char type, struct field field);
void finish_value(struct instruction *in, place value, char type);
void insert_field(struct instruction *in, place target, place value, char type, struct field field,
                  bool keep_the_rest);

/* decoding/vector.c */
lowering lower_vector;
struct field field_of(struct instruction *in, const struct operand *operand, char type, int index);
struct step vector_sources(struct instruction *in, const struct meaning *meaning);

/* What the files in instructions/ offer to each other. */
lowering lower_scalar, lower_comparison;
void emit_last(struct instruction *in, struct step step);
void end_block(struct instruction *in);
void lower_indexed(struct instruction *in);
struct operand through_dpp(struct instruction *in, const struct operand *operand);
void end_dpp(struct instruction *in);
bool has_dpp(struct instruction *in);
