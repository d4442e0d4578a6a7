/* DPP, a set of modifiers by which an ordinary instruction's first source comes from other lanes.
 */
#include "../instruction.h"

/* The lane that a lane reads, or -1 if there is none. */
static int dpp_lane(struct instruction *in, int lane) {
    int start = lane & ~15, within = lane & 15, n;
    if (modifier(in, "dpp8"))
        return (lane & ~7) | (modifier_list(in, "dpp8", 3, 0) >> 3 * (lane & 7) & 7);
    if (modifier(in, "quad_perm"))
        return (lane & ~3) | (modifier_list(in, "quad_perm", 2, 0) >> 2 * (lane & 3) & 3);
    if (modifier(in, "row_mirror")) return lane ^ 15;
    if (modifier(in, "row_half_mirror")) return lane ^ 7;
    if (modifier(in, "wave_shl")) return lane + 1 < LANES ? lane + 1 : -1;
    if (modifier(in, "wave_shr")) return lane - 1;
    if (modifier(in, "wave_rol")) return (lane + 1) % LANES;
    if (modifier(in, "wave_ror")) return (lane + LANES - 1) % LANES;
    if ((n = modifier_number(in, "row_shl", 0))) return within + n < 16 ? lane + n : -1;
    if ((n = modifier_number(in, "row_shr", 0))) return within >= n ? lane - n : -1;
    if ((n = modifier_number(in, "row_ror", 0))) return start | ((within - n) & 15);
    if ((n = modifier_number(in, "row_bcast", 0)))
        return n == 15 ? start - 1 : lane >= 32 ? 31 : -1;
    if ((n = modifier_number(in, "row_newbcast", -1)) >= 0) return start | n;
    if ((n = modifier_number(in, "row_share", -1)) >= 0) return start | n;
    if ((n = modifier_number(in, "row_xmask", -1)) >= 0) return lane ^ n;
    refuse(in, "an unknown DPP control");
    return -1;
}

enum { FETCHES_INACTIVE = 1, WRITES_ZERO_IF_NONE = 2 };

/* b holds the lane that each reads, and a row of flags for those that have one. x masks the lanes
   that may write. Those that must not are taken out of EXEC until the instruction ends. */
STEP(start_dpp) {
    const u32 *chosen = row_at(w, step->b), *has_source = chosen + LANES;
    row offered, found;
    flags_of(step->y & FETCHES_INACTIVE ? ALL_LANES : exec(w), offered);
    permute_row(found, offered, chosen);
    FOR_LANES (lane) found[lane] &= has_source[lane];
    for (int i = 0; i < step->size / 4; i++) {
        u32 *to = row_at(w, step->d) + i * LANES;
        permute_row(to, row_at(w, step->a) + i * LANES, chosen);
        FOR_LANES (lane) to[lane] &= found[lane];
    }
    mask writing = step->y & WRITES_ZERO_IF_NONE ? ALL_LANES : mask_of(found);
    set_mask(w, SAVED_EXEC, exec(w));
    set_mask(w, EXEC, exec(w) & writing & step->x);
}

bool has_dpp(struct instruction *in) { return modifier(in, "row_mask") || modifier(in, "dpp8"); }

/* Returns the operand to use in place of the first source. */
struct operand through_dpp(struct instruction *in, const struct operand *operand) {
    if (!has_dpp(in)) return *operand;
    u32 rows = modifier_number(in, "row_mask", 15), banks = modifier_number(in, "bank_mask", 15);
    struct step step = {start_dpp, .a = vector_register(in, operand), .size = 4 * operand->count};
    row sources[2];
    FOR_LANES (lane) {
        int from = dpp_lane(in, lane);
        sources[0][lane] = from < 0 ? lane : from;
        sources[1][lane] = from < 0 ? 0 : UINT32_MAX;
        step.x |= (u64)(rows >> lane / 16 & banks >> lane / 4 % 4 & 1) << lane;
    }
    if (modifier_number(in, "fi", 0)) step.y |= FETCHES_INACTIVE;
    if (modifier(in, "bound_ctrl") || modifier(in, "dpp8")) step.y |= WRITES_ZERO_IF_NONE;
    step.b = constant_rows(sources);
    step.d = temporary(in, operand->count);
    emit(in, step);
    struct operand moved = *operand;
    moved.number = row_number(step.d);
    return moved;
}

void end_dpp(struct instruction *in) {
    if (has_dpp(in)) copy_mask(in, EXEC, SAVED_EXEC, 0);
}
