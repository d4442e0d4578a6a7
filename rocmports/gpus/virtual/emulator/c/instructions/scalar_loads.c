/* Loads into scalar registers. A signature is the size in bytes. */
#include "../memory.h"

/* Compilers widen these loads, so the sanitizer asks only that one starts within its allocation. */
OUT_OF_LINE const void *cell_at_an_edge(struct wave *w, const struct step *step, u64 address) {
    struct region region = *region_holding(w->group, address);
    if (region.size && !region.follows &&
        region_holding(w->group, region.start + region.size)->follows)
        return region.host + (address - region.start);
    return reach(w, step->address, address, step->size, READS);
}

INLINE const void *scalar_cell(struct wave *w, const struct step *step) {
    u64 address = scalar_pair(w, step->sa) + w->s[step->sb] + step->y;
    address &= -(u64)(step->size < 4 ? step->size : 4);
    const struct region *region = region_holding(w->group, address);
    u64 offset = address - region->start;
    if (region->follows || offset + step->size > region->size)
        return cell_at_an_edge(w, step, address);
    return region->host + offset;
}

STEP(load_scalars) {
    const u32 *from = scalar_cell(w, step);
    u32 *to = &w->s[step->sd];
    if (step->size % 8)
        for (int i = 0; i < step->size / 4; i++) to[i] = ((volatile u32 *)from)[i];
    else
        for (int i = 0; i < step->size / 8; i++) ((u64 *)to)[i] = ((volatile u64 *)from)[i];
}
STEP(load_scalar_u8) { w->s[step->sd] = *(const u8 *)scalar_cell(w, step); }
STEP(load_scalar_i8) { w->s[step->sd] = *(const i8 *)scalar_cell(w, step); }
STEP(load_scalar_u16) { w->s[step->sd] = *(const u16 *)scalar_cell(w, step); }
STEP(load_scalar_i16) { w->s[step->sd] = *(const i16 *)scalar_cell(w, step); }

static void lower_scalar_load(struct instruction *in, const struct meaning *meaning) {
    struct access access = access_of(in, meaning, READS);
    struct step step = {meaning->run, .size = access.size};
    step.sd = scalar_result(in, in->operands);
    step.sa = scalar_result(in, in->operands + 1);
    step.sb = scalar_source(in, in->operands + 2, 'u', &step.y);
    step.y += access.offset;
    if (step.sd != SINK) emit(in, step);
}
MEANING(lower_scalar_load, load_scalars,
        "4= s_load_b32 s_load_dword 8= s_load_b64 s_load_dwordx2 12= s_load_b96 "
        "16= s_load_b128 s_load_dwordx4 32= s_load_b256 s_load_dwordx8 64= s_load_b512 "
        "s_load_dwordx16");
MEANING(lower_scalar_load, load_scalar_u8, "1= s_load_u8");
MEANING(lower_scalar_load, load_scalar_i8, "1= s_load_i8");
MEANING(lower_scalar_load, load_scalar_u16, "2= s_load_u16");
MEANING(lower_scalar_load, load_scalar_i16, "2= s_load_i16");
