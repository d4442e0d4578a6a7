/* Watches shared memory for what a card forgives: accesses past its end, reads of bytes that
   nothing wrote, and races. Two waves race if they use a byte with no barrier between them and one
   changes it, in whichever order they ran here. addresses.c sees overruns of global memory. */
#include "../memory.h"

struct touch {
    u64 phase : 56, wave : 7, is_atomic : 1;
    u64 instruction;
};

struct uses {
    struct touch write;
    u32 stored; /* By that write. Memory does not have it yet while other waves are watched. */
    struct touch reads[2]; /* Of two different waves, so one of them is not the next writer. */
};

/* A word's first byte stands for all four, until the workgroup uses only a part of it. */
struct lds_history {
    struct uses bytes[4][MAX_LDS / 4];
    u64 split_in_phase[MAX_LDS / 4];
};

OUT_OF_LINE void report_race(const struct wave *w, struct touch earlier, struct touch now,
                             u64 offset) {
    char other[LONGEST_PLACE];
    if (w->group->job->has_finding) return;
    describe_instruction(w->group->job, earlier.instruction, other, sizeof other);
    finding(w, now.instruction,
            "a race on byte %lu of shared memory, with no barrier between another wave's %s and "
            "the access",
            offset, other);
}

INLINE void check_order(const struct wave *w, struct touch earlier, struct touch now, u64 offset) {
    bool is_ordered = earlier.phase != now.phase || earlier.wave == now.wave;
    if (!is_ordered && !(earlier.is_atomic && now.is_atomic)) report_race(w, earlier, now, offset);
}

/* Waves that all store the same value, as in setting a flag, do not race with each other. */
INLINE void watch_use(const struct wave *w, struct uses *uses, struct touch now, enum effect effect,
                      u64 offset, u32 stored) {
    bool rewrites = effect == WRITES && !uses->write.is_atomic && stored == uses->stored;
    if (!rewrites) check_order(w, uses->write, now, offset);
    if (effect == READS) {
        uses->reads[uses->reads[0].phase == now.phase && uses->reads[0].wave != now.wave] = now;
        return;
    }
    check_order(w, uses->reads[0], now, offset);
    check_order(w, uses->reads[1], now, offset);
    uses->write = now;
    uses->stored = stored;
}

INLINE bool is_split(const struct workgroup *group, u64 word) {
    return group->history->split_in_phase[word] >= group->first_phase;
}

static void split_word(struct workgroup *group, u64 word) {
    struct lds_history *history = group->history;
    struct uses whole = history->bytes[0][word];
    for (int i = 0; i < 4; i++) {
        history->bytes[i][word] = whole;
        history->bytes[i][word].stored = whole.stored >> 8 * i & 0xff;
    }
    history->split_in_phase[word] = group->phase;
}

/* In the step, x is the effect, and a holds what is written from its bit y on. */
static void watch_lane(struct wave *w, const struct step *step, struct touch now, int lane,
                       u64 start) {
    struct workgroup *group = w->group;
    const u32 *data = row_at(w, step->a) + lane;
    bool any_is_set = false; /* Not all need be: a structure has padding, and loads are merged. */
    for (int done = 0, size; done < step->size; done += size) {
        u64 offset = start + done;
        size = start % 4 || step->size < 4 || is_split(group, offset / 4) ? 1 : 4;
        if (size == 1 && !is_split(group, offset / 4)) split_word(group, offset / 4);
        u32 stored = step->x == WRITES ? data[done / 4 * LANES] >> (step->y + done % 4 * 8) : 0;
        struct uses *uses = &group->history->bytes[offset % 4][offset / 4];
        any_is_set |= uses->write.phase >= group->first_phase;
        watch_use(w, uses, now, step->x, offset, size == 1 ? stored & 0xff : stored);
    }
    if (step->x != WRITES && !any_is_set)
        finding(w, step->address, "%s of byte %lu of shared memory, which nothing wrote,",
                effect_name(step->x), start);
}

static void report_overrun(const struct wave *w, const struct step *step) {
    finding(w, step->address, "%s past the %u bytes of shared memory", effect_name(step->x),
            w->group->job->launch.packet->group_size);
}

STEP(watch_cells) {
    struct workgroup *group = w->group;
    struct touch now = {group->phase, w - group->waves, step->x == UPDATES, step->address};
    u64 size = group->job->launch.packet->group_size, last_start = UINT64_MAX;
    group->history = group->history ?: calloc(1, sizeof *group->history);
    if (!group->history) give_up(w, step->address, "too little memory for the sanitizer");
    if (w->cells.strays) report_overrun(w, step);
    FOR_LANES_IN (lane, w->cells.reaching) {
        u64 start = cell(w, w->cells.run, lane, step->size) - group->lds;
        if (start >= MAX_LDS) continue; /* A flat address of another space. */
        if (start + step->size > size) report_overrun(w, step);
        else if (start != last_start || step->x == WRITES) watch_lane(w, step, now, lane, start);
        last_start = start;
    }
}

/* Follows the step that finds an access's cells. */
void watch_lds(struct instruction *in, struct access access) {
    if (!in->draft->sanitize || (access.space != LDS && access.space != FLAT)) return;
    emit(in, (struct step){watch_cells, .a = access.data, .size = access.size, .x = access.effect,
                           .y = access.shift});
}
