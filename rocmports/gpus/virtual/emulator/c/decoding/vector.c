/* Lowers an ordinary vector instruction by its signature. */
#include "../instruction.h"

static bool is_short(char type) { return strchr("hrws", type); }

static const char *sources_of(const struct meaning *meaning) {
    return strchr(meaning->signature, '=') + 1;
}

/* The part of a register that an operand means. Generations say it in four ways. */
static struct field chosen_field(struct instruction *in, const struct operand *operand, char type,
                                 const char *sdwa_name, int op_sel_bit) {
    const char *part = modifier(in, sdwa_name) ?: "";
    if (starts_with(part, "BYTE_")) return (struct field){8 * (part[5] - '0'), 8};
    if (starts_with(part, "WORD_")) return (struct field){16 * (part[5] - '0'), 16};
    bool high = modifier_list(in, "op_sel", 1, 0) >> op_sel_bit & 1;
    if (operand->half) high = operand->half == 'h';
    if (is_short(type)) return (struct field){16 * high, 16};
    if (high) refuse(in, "op_sel on an operand of 32 bits");
    return WHOLE;
}

/* The field of the first, second or third source. */
struct field field_of(struct instruction *in, const struct operand *operand, char type, int index) {
    static const char *sdwa_names[] = {"src0_sel", "src1_sel", "src2_sel"};
    if (!index && strstr(in->name, "cvt_f32_") && modifier(in, "byte_sel"))
        return (struct field){8 * modifier_number(in, "byte_sel", 0), 8};
    return chosen_field(in, operand, type, sdwa_names[index], index);
}

/* Before gfx10, a result of 16 bits clears the high half, unless the instruction has op_sel. */
static bool keeps_the_rest(struct instruction *in, const char *sources) {
    const char *unused = modifier(in, "dst_unused");
    if (unused && !strcmp(unused, "UNUSED_SEXT")) refuse(in, "an unknown modifier");
    if (unused) return !strcmp(unused, "UNUSED_PRESERVE");
    if (in->draft->target.generation >= 10) return true;
    if (strlen(sources) == 3 && sources[2] != '+')
        return !strstr(in->name, "legacy") && !strstr(in->name, "k_f16");
    return !strcmp(in->name, "v_add_i16") || !strcmp(in->name, "v_sub_i16") ||
           starts_with(in->name, "v_cvt_pk_");
}

/* Prepares the sources, and returns the step with all but its vector result. */
struct step vector_sources(struct instruction *in, const struct meaning *meaning) {
    const char *results = meaning->signature, *sources = sources_of(meaning);
    const struct operand *next = in->operands + (*results != 'm');
    struct step step = {meaning->run, .sd = SINK, .sa = ZERO};
    place *inputs[] = {&step.a, &step.b, &step.c};
    if (sources[-2] == 'm') step.sd = scalar_result(in, next++);
    for (int i = 0; sources[i]; i++) {
        if (sources[i] == 'm') { /* The dual form leaves VCC out. */
            step.sa = next->kind == ABSENT ? VCC : scalar_source(in, next++, 'U', &step.x);
            continue;
        }
        bool is_result = sources[i] == '+';
        struct operand from = is_result ? in->operands[0] : *next++;
        char type = is_result ? *results : sources[i];
        if (i == 0) from = through_dpp(in, &from);
        *inputs[i] = source(in, &from, type, field_of(in, &from, type, i));
    }
    if (next != in->operands + in->operand_count) refuse(in, "an unexpected number of operands");
    return step;
}

/* Conversions between floats and halves are moves, since the operands' steps do the work. This
   spares the move itself where it can, and returns whether it did. */
static bool spare_the_move(struct instruction *in, struct step move, bool result_is_field) {
    struct step *last = &in->draft->steps[in->draft->step_count - 1];
    if (move.run != step_of("v_mov_b32") || in->modifier_count) return false;
    if (result_is_field) return true;
    if (is_constant(move.a) || row_number(move.a) < FIRST_TEMPORARY) return false;
    if (in->operands[1].kind != VECTOR_REGISTER || !strstr(in->name, "_cvt_")) return false;
    last->d = move.d;
    return true;
}

void lower_vector(struct instruction *in, const struct meaning *meaning) {
    const struct meaning *saturating = variant_of("%s:clamp", in->name);
    if (saturating && modifier(in, "clamp")) meaning = saturating;
    const char *sources = sources_of(meaning);
    char type = *meaning->signature;
    struct step step = vector_sources(in, meaning);
    struct field field = chosen_field(in, in->operands, type, "dst_sel", strcspn(sources, "m"));
    place target = vector_register(in, in->operands);
    bool is_field = field.width < 32, keep = keeps_the_rest(in, sources);
    step.d = is_field ? temporary(in, 1) : target;
    if (!spare_the_move(in, step, is_field)) emit(in, step);
    else if (is_field) step.d = step.a;
    finish_value(in, step.d, type);
    if (is_field) insert_field(in, target, step.d, type, field, keep);
    end_dpp(in);
}
