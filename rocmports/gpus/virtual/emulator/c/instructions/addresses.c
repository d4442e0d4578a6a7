/* The first step of every vector load, store and atomic: it checks each lane's address, and finds
   its cell on the host. In these steps, a is the lanes' part of the address, x the offset, and d
   the access's effect. */
#include "../memory.h"

static const char *const space_prefixes[] = {
    [GLOBAL] = "global_", [FLAT] = "flat_", [SCRATCH] = "scratch_",
    [BUFFER] = "buffer_", [LDS] = "ds_",
};
static const u8 zeros[LARGEST_ACCESS];

const char *effect_name(enum effect effect) {
    return effect == READS ? "a read" : effect == WRITES ? "a write" : "an atomic update";
}

/* Its size is 0 if there is none. The pointer serves until the next call. */
const struct region *look_up_region(struct workgroup *group, u64 address) {
    struct region *slot = &group->recent[group->next_recent++ % COUNT(group->recent)];
    *slot = group->job->launch.driver->region_at(address);
    return slot;
}

/* Where the host finds bytes of global memory. The kernel faults if the GPU has none there. */
u8 *reach(struct wave *w, u64 instruction, u64 address, u64 size, enum effect effect) {
    struct region first = *region_holding(w->group, address), last = first;
    if (size > first.start + first.size - address)
        last = *region_holding(w->group, address + size - 1);
    if (!first.size || !last.size)
        fault(w, instruction, "%s of %lu bytes outside all GPU memory, at address %#lx,",
              effect_name(effect), size, address);
    if (last.follows)
        finding(w, instruction, "%s of %lu bytes at offset %lu of an allocation of %lu bytes,",
                effect_name(effect), size, address - last.start + last.follows, last.follows);
    return first.host + (address - first.start);
}

static u8 *in_scratch(struct wave *w, const struct step *step, int lane, u32 offset) {
    u64 size = w->group->job->scratch_size;
    if ((u64)offset + step->size > size)
        fault(w, step->address, "%s at offset %d of a stack of %lu bytes,", effect_name(step->d),
              offset, size);
    return w->scratch + lane * size + offset;
}

INLINE void set_cells(struct wave *w, u8 *run, mask reaching) {
    w->cells.run = run;
    w->cells.reaching = reaching;
    w->cells.strays = 0;
}

/* A card forgives an access outside LDS, and some kernels count on that. */
static void find_lone_cell(struct wave *w, const struct step *step, int lane, u64 address) {
    u8 **found = &w->cells.each[lane];
    if (address >> 32 == SCRATCH_APERTURE) {
        *found = in_scratch(w, step, lane, address);
    } else if (address >> 32 != LDS_APERTURE) {
        *found = reach(w, step->address, address, step->size, step->d);
    } else if ((u64)(u32)address + step->size <= w->group->lds_size) {
        *found = w->group->lds + (u32)address;
    } else {
        *found = (u8 *)zeros;
        w->cells.reaching &= ~((mask)1 << lane);
        w->cells.strays |= (mask)1 << lane;
    }
}

/* The region that most lanes are likely to be in. */
INLINE struct region likely_region(struct workgroup *group, u64 address) {
    if (address >> 32 == SCRATCH_APERTURE) return (struct region){0};
    if (address >> 32 == LDS_APERTURE)
        return (struct region){(u64)LDS_APERTURE << 32, group->lds_size, group->lds, 0};
    struct region region = *region_holding(group, address);
    return region.follows ? (struct region){0} : region;
}

/* Lanes usually stay within one region, and are then checked all at once. */
static void find_cells(struct wave *w, const struct step *step, const u64 *addresses, mask wanted) {
    struct region region = {0};
    if (wanted) region = likely_region(w->group, addresses[_tzcnt_u64(wanted)]);
    u64 limit = region.size < step->size ? 0 : region.size - step->size + 1;
    u64 *cells = (u64 *)w->cells.each;
    row flags, outside;
    flags_of(wanted, flags);
    FOR_LANES (lane) {
        u64 offset = addresses[lane] - region.start;
        cells[lane] = flags[lane] ? (u64)region.host + offset : (u64)zeros;
        outside[lane] = -(u32)(offset >= limit);
    }
    set_cells(w, NULL, wanted);
    FOR_LANES_IN (lane, mask_of(outside) & wanted) find_lone_cell(w, step, lane, addresses[lane]);
}

/* Whether each lane's word is `stride` more than that of the lane before. */
INLINE bool rises_by(const u32 *words, u32 stride) {
    __m256i within = _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7), differences = {0};
    __m256i steps = _mm256_mullo_epi16(within, _mm256_set1_epi32(stride));
    __m256i expected = _mm256_add_epi32(_mm256_set1_epi32(words[0]), steps);
    for (int i = 0; i < LANES; i += 8) {
        differences |= load_eight(words + i) ^ expected;
        expected = _mm256_add_epi32(expected, _mm256_set1_epi32(8 * stride));
    }
    return is_zero(differences) && words[0] <= UINT32_MAX - LANES * stride;
}

/* Takes lanes that follow each other from `first` on as one run, if one region holds them all. */
INLINE bool find_run(struct wave *w, const struct step *step, u64 first) {
    struct region region = likely_region(w->group, first);
    u64 offset = first - region.start;
    if (offset >= region.size || region.size - offset < (u64)LANES * step->size) return false;
    set_cells(w, region.host + offset, ALL_LANES);
    return true;
}

STEP(address_64) {
    const u32 *given = row_at(w, step->a);
    if (exec(w) == ALL_LANES && rises_by(given, step->size) && rises_by(given + LANES, 0) &&
        find_run(w, step, get_u64(given, 0) + step->x))
        return;
    u64 addresses[LANES];
    FOR_LANES (lane) addresses[lane] = get_u64(given, lane) + step->x;
    find_cells(w, step, addresses, exec(w));
}

STEP(address_from_base) {
    const u32 *given = row_at(w, step->a);
    u64 addresses[LANES], base = scalar_pair(w, step->sa) + step->x;
    if (exec(w) == ALL_LANES && rises_by(given, step->size) && find_run(w, step, base + *given))
        return;
    FOR_LANES (lane) addresses[lane] = base + given[lane];
    find_cells(w, step, addresses, exec(w));
}

static void find_scratch(struct wave *w, const struct step *step, u32 shared) {
    const u32 *given = row_at(w, step->a);
    set_cells(w, NULL, exec(w));
    FOR_LANES (lane) w->cells.each[lane] = (u8 *)zeros;
    FOR_LANES_IN (lane, exec(w))
        w->cells.each[lane] = in_scratch(w, step, lane, given[lane] + shared);
}

STEP(address_in_scratch) { find_scratch(w, step, w->s[step->sa] + step->x); }

/* rocBLAS's generator of kernels reads here to get zeros, and writes here what it does not want. */
enum { TENSILES_NOWHERE = 0xf00000 };

OUT_OF_LINE void find_lds_cells(struct wave *w, const struct step *step) {
    const u32 *given = row_at(w, step->a);
    u32 size = w->group->lds_size, limit = size < step->size ? 0 : size - step->size + 1;
    u64 lds = (u64)w->group->lds, *cells = (u64 *)w->cells.each;
    row flags, offsets;
    flags_of(exec(w), flags);
    FOR_LANES (lane) offsets[lane] = given[lane] + (u32)step->x;
    FOR_LANES (lane) flags[lane] &= -(u32)(offsets[lane] < limit);
    set_cells(w, NULL, mask_of(flags));
    FOR_LANES_IN (lane, exec(w) & ~w->cells.reaching)
        if (offsets[lane] - TENSILES_NOWHERE >= MAX_LDS) w->cells.strays |= (mask)1 << lane;
    if (w->cells.reaching == ALL_LANES)
        FOR_LANES (lane) cells[lane] = lds + offsets[lane];
    else
        FOR_LANES (lane) cells[lane] = flags[lane] ? lds + offsets[lane] : (u64)zeros;
}

STEP(address_in_lds) {
    const u32 *given = row_at(w, step->a);
    u64 first = (u32)(given[0] + step->x), size = w->group->lds_size;
    if (exec(w) != ALL_LANES) return find_lds_cells(w, step);
    if (given[1] != given[0] && first + LANES * step->size <= size && rises_by(given, step->size))
        return set_cells(w, w->group->lds + first, ALL_LANES);
    if (step->d != WRITES || first + step->size > size || !rises_by(given, 0))
        return find_lds_cells(w, step);
    set_cells(w, NULL, (mask)1 << (LANES - 1)); /* Of writes to one cell, the last stays. */
    w->cells.each[LANES - 1] = w->group->lds + first;
}

/* The end of a buffer is checked for each word of an access. b holds what a store writes. */
static void move_first_words(struct wave *w, const struct step *step, int lane, u64 address,
                             u32 words) {
    u32 *memory = (u32 *)reach(w, step->address, address, 4 * words, step->d);
    if (step->d == WRITES) {
        for (u32 i = 0; i < words; i++) memory[i] = row_at(w, step->b)[i * LANES + lane];
    } else if (step->d == READS) {
        w->cells.each[lane] = memset(w->cells.cut_short[lane], 0, LARGEST_ACCESS);
        memcpy(w->cells.each[lane], memory, 4 * words);
    }
}

/* sa is the buffer's descriptor, and sb a further offset. Lanes past its end reach nothing. */
STEP(address_in_buffer) {
    enum { CHECKS_ONLY_THE_OFFSET = 3 };
    const u32 *given = row_at(w, step->a), *descriptor = &w->s[step->sa];
    u64 base = scalar_pair(w, step->sa) & ((1ull << 48) - 1), size = descriptor[2];
    u64 shared = (u32)(w->s[step->sb] | step->y), addresses[LANES];
    /* Scratch before gfx942. Offsets for the whole wave count all its lanes. */
    if (descriptor[3] & PER_LANE_BUFFER)
        return find_scratch(w, step, (base + shared) / LANES + step->x);
    bool says_how_to_check = w->group->job->target.generation >= 10 && size;
    if (descriptor[1] >> 16 ||
        (says_how_to_check && (descriptor[3] >> 28 & 3) != CHECKS_ONLY_THE_OFFSET))
        give_up(w, step->address, "a buffer that is not a raw one");
    row whole, started;
    FOR_LANES (lane) {
        u64 offset = shared + (u32)(given[lane] + step->x);
        addresses[lane] = base + offset;
        whole[lane] = -(u32)(offset + step->size <= size);
        started[lane] = -(u32)(offset + 4 <= size);
    }
    find_cells(w, step, addresses, exec(w) & mask_of(whole));
    FOR_LANES_IN (lane, exec(w) & mask_of(started) & ~mask_of(whole))
        move_first_words(w, step, lane, addresses[lane], (base + size - addresses[lane]) / 4);
}

/* Returns the number of spaces if the name is of none. */
static int space_of(const struct instruction *in) {
    int space = 0;
    while (space < COUNT(space_prefixes) && !starts_with(in->name, space_prefixes[space])) space++;
    return space;
}

/* The table knows these without their space: @load_b32 is global_load_b32, ds_load_b32 and so on.
   "atomic_" and "_rtn" are left out too. */
const struct meaning *memory_meaning(const struct instruction *in) {
    if (space_of(in) == COUNT(space_prefixes)) return NULL;
    const char *name = strchr(in->name, '_') + 1, *returning = strstr(name, "_rtn");
    if (starts_with(name, "atomic_")) name += strlen("atomic_");
    if (!returning) return variant_of("@%s", name);
    return variant_of("@%.*s%s", (int)(returning - name), name, returning + strlen("_rtn"));
}

/* All but the access's address and data. Its signature is its size in bytes. */
struct access access_of(struct instruction *in, const struct meaning *meaning, enum effect effect) {
    static const char *cache_hints[] = {"glc", "slc", "dlc", "sc0", "sc1", "nt", "th", "scope"};
    for (int i = 0; i < COUNT(cache_hints); i++) modifier(in, cache_hints[i]);
    return (struct access){space_of(in), effect, .offset = modifier_number(in, "offset", 0),
                           .size = atoi(meaning->signature)};
}

void lower_address(struct instruction *in, struct access access) {
    if (in->operand_count < 2) return refuse(in, "an unexpected number of operands");
    const struct operand *last = &in->operands[in->operand_count - 1];
    struct step step = {
        .d = access.effect, .b = access.data, .size = access.size, .x = access.offset};
    step.a = access.address->kind == OFF ? constant(0) : vector_register(in, access.address);
    switch (access.space) {
    case LDS: step.run = address_in_lds; break;
    case FLAT: step.run = address_64; break;
    case GLOBAL: step.run = last->kind == OFF ? address_64 : address_from_base; break;
    case SCRATCH: step.run = address_in_scratch; break;
    case BUFFER:
        step.run = address_in_buffer;
        step.sb = scalar_source(in, last--, 'u', &step.y);
        modifier(in, "offen");
    }
    step.sa = last->kind == SCALAR_REGISTER ? last->number : ZERO;
    emit(in, step);
    watch_lds(in, access);
}
