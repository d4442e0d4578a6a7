/* Watches shared memory for what a card forgives: accesses past its end, reads of bytes that
   nothing wrote, and races. Two waves race if they use a byte with no barrier between them and one
   changes it, in whichever order they ran here. addresses.c sees overruns of global memory. */
#include "../memory.h"

struct touch {
    u64 phase, instruction;
    const struct wave *wave;
    bool atomic;
};

struct lds_byte {
    struct touch write;
    struct touch reads[2]; /* Of two different waves, so one of them is not the next writer. */
};

static void check_order(const struct touch *earlier, const struct touch *now, u64 offset) {
    if (earlier->phase != now->phase || earlier->wave == now->wave) return;
    if ((earlier->atomic && now->atomic) || now->wave->group->job->has_finding) return;
    char other[800];
    describe_instruction(now->wave->group->job, earlier->instruction, other, sizeof other);
    finding(now->wave, now->instruction,
            "a race on byte %lu of shared memory: no barrier follows another wave's %s before the "
            "access",
            offset, other);
}

static void watch_byte(const struct touch *now, enum effect effect, u64 offset, u8 stored) {
    struct workgroup *group = now->wave->group;
    struct lds_byte *byte = &group->history[offset];
    if (effect != WRITES && byte->write.phase < group->first_phase)
        finding(now->wave, now->instruction,
                "%s of byte %lu of shared memory, which nothing wrote,", effect_name(effect),
                offset);
    /* Waves that all store the same value, as in setting a flag, do not race with each other. */
    if (effect != WRITES || stored != group->lds[offset]) check_order(&byte->write, now, offset);
    if (effect == READS) {
        byte->reads[byte->reads[0].phase == now->phase && byte->reads[0].wave != now->wave] = *now;
    } else {
        check_order(&byte->reads[0], now, offset);
        check_order(&byte->reads[1], now, offset);
        byte->write = *now;
    }
}

static void report_overrun(const struct wave *w, const struct step *step) {
    finding(w, step->address, "%s past the %u bytes of shared memory", effect_name(step->x),
            w->group->job->launch.packet->group_size);
}

/* In this step, x is the effect, and a holds what is written from its bit y on. */
STEP(watch_cells) {
    struct workgroup *group = w->group;
    struct touch now = {group->phase, step->address, w, step->x == UPDATES};
    u32 size = group->job->launch.packet->group_size;
    group->history = group->history ?: calloc(MAX_LDS, sizeof *group->history);
    if (w->cells.strays) report_overrun(w, step);
    FOR_LANES_IN (lane, w->cells.reaching) {
        u64 offset = cell(w, w->cells.run, lane, step->size) - group->lds;
        if (offset >= MAX_LDS) continue; /* A flat address of another space. */
        if (offset + step->size > size) return report_overrun(w, step);
        for (int i = 0; i < step->size; i++) {
            u32 word = step->x == WRITES ? row_at(w, step->a)[i / 4 * LANES + lane] >> step->y : 0;
            watch_byte(&now, step->x, offset + i, word >> i % 4 * 8);
        }
    }
}

/* Follows the step that finds an access's cells. */
void watch_lds(struct instruction *in, struct access access) {
    if (!in->draft->sanitize || (access.space != LDS && access.space != FLAT)) return;
    emit(in, (struct step){watch_cells, .a = access.data, .size = access.size, .x = access.effect,
                           .y = access.shift});
}
