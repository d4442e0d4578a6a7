/* Moves whose register is chosen at run time, by M0, and swaps of registers. */
#include "../instruction.h"

/* x masks the index. A register that does not exist reads as garbage, and is not written. */
INLINE place indexed_row(const struct wave *w, const struct step *step, place base) {
    u64 chosen = base + (u64)(w->s[M0] & (u32)step->x) * sizeof(row);
    return chosen < place_of(FIRST_AGPR) ? chosen : place_of(FIRST_TEMPORARY);
}
STEP(move_from_indexed) { write_row(w, step->d, row_at(w, indexed_row(w, step, step->a))); }
STEP(move_to_indexed) { write_row(w, indexed_row(w, step, step->d), row_at(w, step->a)); }

static void emit_indexed_move(struct instruction *in, handler *move, u32 index_mask) {
    const struct operand *from = &in->operands[1];
    place rows = move == move_from_indexed ? vector_register(in, from) : raw_source(in, from, 'u');
    emit(in,
         (struct step){move, .d = vector_register(in, in->operands), .a = rows, .x = index_mask});
}

static void lower_relative(struct instruction *in, const struct meaning *meaning) {
    emit_indexed_move(in, meaning->run, UINT32_MAX);
}
MEANING(lower_relative, move_from_indexed, "v_movrels_b32");
MEANING(lower_relative, move_to_indexed, "v_movreld_b32");

/* gfx9 has a mode instead. Compilers put only moves within it. */
static void lower_indexing(struct instruction *in, const struct meaning *meaning) {
    in->draft->indexing = NOT_INDEXED;
    if (!in->operand_count) return;
    const char *mode = in->operands[1].text ?: "";
    if (!strcmp(mode, "gpr_idx(SRC0)")) in->draft->indexing = INDEXED_SOURCE;
    else if (!strcmp(mode, "gpr_idx(DST)")) in->draft->indexing = INDEXED_RESULT;
    else refuse(in, "an unknown indexing mode");
    struct step step = {step_of("s_mov_b32"), .sd = M0};
    step.sa = scalar_source(in, in->operands, 'u', &step.x);
    emit(in, step);
}
MEANING(lower_indexing, NULL, "s_set_gpr_idx_on s_set_gpr_idx_off");

void lower_indexed(struct instruction *in) {
    if (strcmp(in->name, "v_mov_b32")) return refuse(in, "an indexed instruction that is no move");
    bool from_indexed = in->draft->indexing == INDEXED_SOURCE;
    emit_indexed_move(in, from_indexed ? move_from_indexed : move_to_indexed, 0xff);
}

INLINE u32 *indexed_scalar(struct wave *w, int base) {
    return &w->s[(u64)base + w->s[M0] < VCC ? base + w->s[M0] : SINK];
}
STEP(s_move_from_indexed) { w->s[step->sd] = *indexed_scalar(w, step->sa); }
STEP(s_move_to_indexed) { *indexed_scalar(w, step->sd) = w->s[step->sa] | step->x; }
MEANING(lower_scalar, s_move_from_indexed, "u=u s_movrels_b32");
MEANING(lower_scalar, s_move_to_indexed, "u=u s_movreld_b32");

static void lower_swap(struct instruction *in, const struct meaning *meaning) {
    char type = *meaning->signature;
    struct field fields[2];
    place values[2];
    for (int i = 0; i < 2; i++) {
        fields[i] = field_of(in, in->operands + i, type, i);
        place value = source(in, in->operands + i, type, fields[i]);
        values[i] = temporary(in, 1);
        emit(in, (struct step){step_of("v_mov_b32"), .d = values[i], .a = value});
    }
    for (int i = 0; i < 2; i++)
        insert_field(in, vector_register(in, in->operands + i), values[!i], type, fields[i], true);
}
MEANING(lower_swap, NULL, "u= v_swap_b32 w= v_swap_b16");
