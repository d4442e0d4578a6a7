/* Vector comparisons, which write a mask of lanes. Each is one of a few tests, perhaps with its
   sources swapped or its result inverted. */
#include "../instruction.h"

/* In these steps, x is the mask that inverts the result. */
#define TEST(name, A, B, expression)                                  \
    STEP(name) {                                                      \
        const u32 *as = row_at(w, step->a), *bs = row_at(w, step->b); \
        row flags;                                                    \
        FOR_LANES (lane) {                                            \
            A a = get_##A(as, lane);                                  \
            B b = get_##B(bs, lane);                                  \
            flags[lane] = -(u32)(expression);                         \
        }                                                             \
        set_mask(w, step->sd, (mask_of(flags) ^ step->x) & exec(w));  \
    }                                                                 \
    handler name

/* Classes are numbered: signalling NaN, quiet NaN, and then from -infinity up to +infinity. */
INLINE u32 class_of(u64 bits, int width, int fraction_bits) {
    u64 smallest = 1ull << fraction_bits, sign = 1ull << (width - 1), infinity = sign - smallest;
    u64 size = bits & (sign - 1);
    u32 rank = (size > 0) + (size >= smallest) + (size >= infinity);
    return size > infinity ? size >= infinity + smallest / 2 : bits & sign ? 5 - rank : 6 + rank;
}

TEST(equal_32, u32, u32, a == b);
TEST(equal_64, u64, u64, a == b);
TEST(equal_f32, f32, f32, a == b);
TEST(equal_f64, f64, f64, a == b);
TEST(less_u32, u32, u32, a < b);
TEST(less_i32, i32, i32, a < b);
TEST(less_u64, u64, u64, a < b);
TEST(less_i64, i64, i64, a < b);
TEST(less_f32, f32, f32, a < b);
TEST(less_f64, f64, f64, a < b);
TEST(at_most_f32, f32, f32, a <= b);
TEST(at_most_f64, f64, f64, a <= b);
TEST(apart_f32, f32, f32, (a < b) | (a > b));
TEST(apart_f64, f64, f64, (a < b) | (a > b));
TEST(ordered_f32, f32, f32, (a == a) & (b == b));
TEST(ordered_f64, f64, f64, (a == a) & (b == b));
TEST(in_class_f16, u32, u32, b >> class_of(a, 16, 10) & 1);
TEST(in_class_f32, u32, u32, b >> class_of(a, 32, 23) & 1);
TEST(in_class_f64, u64, u32, b >> class_of(a, 64, 52) & 1);

enum test { EQUAL, LESS, AT_MOST, APART, ORDERED, IN_CLASS, TESTS };

static const struct compared_type {
    const char *name, *signature, *class_signature;
    handler *tests[TESTS];
} compared_types[] = {
    {"u16", "m=ww", "", {equal_32, less_i32}},
    {"i16", "m=ss", "", {equal_32, less_i32}},
    {"u32", "m=uu", "", {equal_32, less_u32}},
    {"i32", "m=uu", "", {equal_32, less_i32}},
    {"u64", "m=UU", "", {equal_64, less_u64}},
    {"i64", "m=II", "", {equal_64, less_i64}},
    {"f16",
     "m=hh",
     "m=rw",
     {equal_f32, less_f32, at_most_f32, apart_f32, ordered_f32, in_class_f16}},
    {"f32",
     "m=ff",
     "m=bu",
     {equal_f32, less_f32, at_most_f32, apart_f32, ordered_f32, in_class_f32}},
    {"f64",
     "m=dd",
     "m=du",
     {equal_f64, less_f64, at_most_f64, apart_f64, ordered_f64, in_class_f64}},
};

/* The first row whose test the type has counts. */
static const struct condition {
    const char *name;
    enum test test;
    bool swapped, inverted;
} conditions[] = {
    {"eq", EQUAL, false, false},  {"ne", EQUAL, false, true},    {"neq", EQUAL, false, true},
    {"lt", LESS, false, false},   {"nlt", LESS, false, true},    {"gt", LESS, true, false},
    {"ngt", LESS, true, true},    {"le", AT_MOST, false, false}, {"nle", AT_MOST, false, true},
    {"le", LESS, true, true},     {"ge", AT_MOST, true, false},  {"nge", AT_MOST, true, true},
    {"ge", LESS, false, true},    {"lg", APART, false, false},   {"nlg", APART, false, true},
    {"o", ORDERED, false, false}, {"u", ORDERED, false, true},   {"class", IN_CLASS, false, false},
};

static void emit_comparison(struct instruction *in, const struct compared_type *type,
                            const struct condition *condition) {
    struct meaning meaning = {.run = type->tests[condition->test]};
    strcpy(meaning.signature,
           condition->test == IN_CLASS ? type->class_signature : type->signature);
    struct step step = vector_sources(in, &meaning);
    place first = step.a;
    if (condition->swapped) {
        step.a = step.b;
        step.b = first;
    }
    step.x = condition->inverted ? ALL_LANES : 0;
    emit(in, step);
    end_dpp(in);
}

/* The name ends with _CONDITION_TYPE. */
void lower_comparison(struct instruction *in, const struct meaning *meaning) {
    char condition[8] = "", type[8] = "";
    sscanf(strstr(in->name, "_cmp"), "_%*[cmpx]_%7[a-z]_%7s", condition, type);
    for (int t = 0; t < COUNT(compared_types); t++)
        for (int c = 0; c < COUNT(conditions) && !strcmp(compared_types[t].name, type); c++)
            if (!strcmp(conditions[c].name, condition) &&
                compared_types[t].tests[conditions[c].test])
                return emit_comparison(in, &compared_types[t], &conditions[c]);
    refuse(in, "an unknown instruction");
}
MEANING(lower_comparison, NULL, "v_cmp_*");

/* v_cmpx writes EXEC: since gfx10 in place of a named register, and before that as well as one. */
static void lower_into_exec(struct instruction *in, const struct meaning *meaning) {
    bool names_a_register = in->draft->target.generation < 10;
    if (!names_a_register) {
        memmove(in->operands + 1, in->operands, in->operand_count++ * sizeof *in->operands);
        in->operands[0] = (struct operand){SCALAR_REGISTER, .number = EXEC};
    }
    if (has_dpp(in)) refuse(in, "v_cmpx with DPP");
    lower_comparison(in, meaning);
    if (names_a_register) copy_mask(in, EXEC, in->operands[0].number, 0);
}
MEANING(lower_into_exec, NULL, "v_cmpx_*");
