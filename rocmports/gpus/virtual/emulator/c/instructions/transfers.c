/* The second step of every vector load and store. A signature is the size in bytes, and for a
   half of a register, 'l' or 'h'. */
#include "../memory.h"

/* A value of up to 8 bytes is read in one piece, since other threads may write it. */
#define LOAD(name, T, D)                                                                \
    STEP(name) {                                                                        \
        const T *run = (const T *)w->cells.run;                                         \
        u32 *result = begin_write(w, step->d);                                          \
        if (run)                                                                        \
            FOR_LANES_AT_ONCE (lane) put_##D(result, lane, run[lane]);                  \
        else                                                                            \
            FOR_LANES (lane) put_##D(result, lane, *(volatile T *)w->cells.each[lane]); \
        end_write(w, step->d, result, sizeof(D) / 4);                                   \
    }                                                                                   \
    handler name
LOAD(load_u8, u8, u32);
LOAD(load_i8, i8, i32);
LOAD(load_u16, u16, u32);
LOAD(load_i16, i16, i32);
LOAD(load_32, u32, u32);
LOAD(load_64, u64, u64);

STEP(load_96) {
    u32 *result = begin_write(w, step->d);
    u8 *run = w->cells.run;
    FOR_LANES (lane)
        for (int i = 0; i < 3; i++) result[i * LANES + lane] = ((u32 *)cell(w, run, lane, 12))[i];
    end_write(w, step->d, result, 3);
}

/* Loads the four words of eight lanes, and transposes them. */
INLINE void load_eight_quads(u32 *to, const struct wave *w, u8 *run, int first) {
    __m256 lanes[4];
    for (int i = 0; i < 4; i++)
        lanes[i] = _mm256_set_m128(_mm_loadu_ps((f32 *)cell(w, run, first + i + 4, 16)),
                                   _mm_loadu_ps((f32 *)cell(w, run, first + i, 16)));
    __m256 early[] = {_mm256_unpacklo_ps(lanes[0], lanes[1]),
                      _mm256_unpackhi_ps(lanes[0], lanes[1])};
    __m256 late[] = {_mm256_unpacklo_ps(lanes[2], lanes[3]),
                     _mm256_unpackhi_ps(lanes[2], lanes[3])};
    for (int i = 0; i < 2; i++, to += 2 * LANES) {
        _mm256_store_ps((f32 *)to + first, _mm256_shuffle_ps(early[i], late[i], 0x44));
        _mm256_store_ps((f32 *)to + LANES + first, _mm256_shuffle_ps(early[i], late[i], 0xee));
    }
}

STEP(load_128) {
    u32 *result = begin_write(w, step->d);
    u8 *run = w->cells.run;
    for (int first = 0; first < LANES; first += 8) load_eight_quads(result, w, run, first);
    end_write(w, step->d, result, 4);
}

typedef u32 quad __attribute__((vector_size(16), aligned(1)));

/* `value` is an expression of the rows of `data`. x is the shift of a high half. */
#define STORE(name, T, value)                                                                    \
    STEP(name) {                                                                                 \
        const u32 *data = row_at(w, step->a);                                                    \
        T *run = (T *)w->cells.run;                                                              \
        if (run)                                                                                 \
            FOR_LANES_AT_ONCE (lane) run[lane] = (value);                                        \
        else                                                                                     \
            FOR_LANES_IN (lane, w->cells.reaching) *(volatile T *)w->cells.each[lane] = (value); \
    }                                                                                            \
    handler name
STORE(store_8, u8, data[lane] >> (u32)step->x);
STORE(store_16, u16, data[lane] >> (u32)step->x);
STORE(store_32, u32, data[lane]);
STORE(store_64, u64, get_u64(data, lane));
STORE(store_128, quad,
      ((quad){data[lane], data[lane + LANES], data[lane + 2 * LANES], data[lane + 3 * LANES]}));

STEP(store_96) {
    const u32 *data = row_at(w, step->a);
    u8 *run = w->cells.run;
    FOR_LANES_IN (lane, w->cells.reaching)
        for (int i = 0; i < 3; i++) ((u32 *)cell(w, run, lane, 12))[i] = data[i * LANES + lane];
}

LANE_STEP(words_from_m0, u32, u32, u32, u32, (w->s[M0] & 0xffff) + 4 * lane);

/* gfx9 can load straight into LDS, where the lanes' words follow each other from M0 on. */
static void lower_load_into_lds(struct instruction *in, const struct meaning *meaning) {
    struct access access = access_of(in, meaning, READS);
    place loaded = temporary(in, 1), addresses = temporary(in, 1);
    if (access.size > 4) refuse(in, "an unknown instruction");
    access.address = in->operands;
    lower_address(in, access);
    emit(in, (struct step){meaning->run, .d = loaded});
    emit(in, (struct step){words_from_m0, .d = addresses});
    struct operand address = {VECTOR_REGISTER, .number = row_number(addresses)};
    lower_address(in, (struct access){LDS, WRITES, &address, access.offset, 4, .data = loaded});
    emit(in, (struct step){store_32, .a = loaded});
}
MEANING(lower_load_into_lds, load_32, "4= @load_lds_dword");

static void lower_load(struct instruction *in, const struct meaning *meaning) {
    if (modifier(in, "lds")) return lower_load_into_lds(in, meaning);
    bool high = strchr(meaning->signature, 'h'), is_half = high || strchr(meaning->signature, 'l');
    place target = vector_register(in, in->operands), loaded = is_half ? temporary(in, 1) : target;
    struct access access = access_of(in, meaning, READS);
    access.address = in->operands + 1;
    lower_address(in, access);
    emit(in, (struct step){meaning->run, .d = loaded});
    /* With error correction in its SRAM, as ours has, gfx9 clears the other half. */
    bool keeps = in->draft->target.generation >= 10;
    if (is_half) insert_field(in, target, loaded, 'w', (struct field){16 * high, 16}, keeps);
}
MEANING(lower_load, load_u8,
        "1= @load_u8 @load_ubyte @read_u8 "
        "1l= @load_d16_u8 @load_u8_d16 @load_ubyte_d16 @read_u8_d16 "
        "1h= @load_d16_hi_u8 @load_u8_d16_hi @load_ubyte_d16_hi @read_u8_d16_hi");
MEANING(lower_load, load_i8,
        "1= @load_i8 @load_sbyte @read_i8 "
        "1l= @load_d16_i8 @load_i8_d16 @load_sbyte_d16 @read_i8_d16 "
        "1h= @load_d16_hi_i8 @load_i8_d16_hi @load_sbyte_d16_hi @read_i8_d16_hi");
MEANING(lower_load, load_u16,
        "2= @load_u16 @load_ushort @read_u16 "
        "2l= @load_d16_b16 @load_u16_d16 @load_short_d16 @read_u16_d16 "
        "2h= @load_d16_hi_b16 @load_u16_d16_hi @load_short_d16_hi @read_u16_d16_hi");
MEANING(lower_load, load_i16, "2= @load_i16 @load_sshort @read_i16");
MEANING(lower_load, load_32, "4= @load_b32 @load_dword @read_b32");
MEANING(lower_load, load_64, "8= @load_b64 @load_dwordx2 @read_b64");
MEANING(lower_load, load_96, "12= @load_b96 @load_dwordx3 @read_b96");
MEANING(lower_load, load_128, "16= @load_b128 @load_dwordx4 @read_b128");

static void lower_store(struct instruction *in, const struct meaning *meaning) {
    struct access access = access_of(in, meaning, WRITES);
    bool data_is_first = access.space == BUFFER;
    access.address = in->operands + data_is_first;
    access.data = vector_register(in, in->operands + !data_is_first);
    access.shift = strchr(meaning->signature, 'h') ? 16 : 0;
    lower_address(in, access);
    emit(in, (struct step){meaning->run, .a = access.data, .x = access.shift});
}
MEANING(lower_store, store_8,
        "1= @store_b8 @store_byte @write_b8 "
        "1h= @store_d16_hi_b8 @store_b8_d16_hi @store_byte_d16_hi @write_b8_d16_hi");
MEANING(lower_store, store_16,
        "2= @store_b16 @store_short @write_b16 "
        "2h= @store_d16_hi_b16 @store_b16_d16_hi @store_short_d16_hi @write_b16_d16_hi");
MEANING(lower_store, store_32, "4= @store_b32 @store_dword @write_b32");
MEANING(lower_store, store_64, "8= @store_b64 @store_dwordx2 @write_b64");
MEANING(lower_store, store_96, "12= @store_b96 @store_dwordx3 @write_b96");
MEANING(lower_store, store_128, "16= @store_b128 @store_dwordx4 @write_b128");

/* LDS has forms with two offsets, which count elements or runs of 64 elements. */
static i64 one_of_two_offsets(struct instruction *in, int which, int size) {
    int unit = strstr(in->name, "64_b") ? 64 * size : size;
    return unit * modifier_number(in, which ? "offset1" : "offset0", 0);
}

static void lower_two_loads(struct instruction *in, const struct meaning *meaning) {
    struct access access = access_of(in, meaning, READS);
    u32 words = access.size / 4;
    access.address = in->operands + 1;
    bool first_overwrites_address = (u32)(access.address->number - in->operands[0].number) < words;
    for (int turn = 0; turn < 2; turn++) {
        int which = turn ^ first_overwrites_address;
        place target = vector_register(in, in->operands) + which * words * sizeof(row);
        access.offset = one_of_two_offsets(in, which, access.size);
        lower_address(in, access);
        emit(in, (struct step){meaning->run, .d = target});
    }
}
MEANING(lower_two_loads, load_32,
        "4= @load_2addr_b32 @load_2addr_stride64_b32 @read2_b32 @read2st64_b32");
MEANING(lower_two_loads, load_64,
        "8= @load_2addr_b64 @load_2addr_stride64_b64 @read2_b64 @read2st64_b64");

static void lower_two_stores(struct instruction *in, const struct meaning *meaning) {
    struct access access = access_of(in, meaning, WRITES);
    access.address = in->operands;
    for (int which = 0; which < 2; which++) {
        access.offset = one_of_two_offsets(in, which, access.size);
        access.data = vector_register(in, in->operands + 1 + which);
        lower_address(in, access);
        emit(in, (struct step){meaning->run, .a = access.data});
    }
}
MEANING(lower_two_stores, store_32,
        "4= @store_2addr_b32 @store_2addr_stride64_b32 @write2_b32 @write2st64_b32");
MEANING(lower_two_stores, store_64,
        "8= @store_2addr_b64 @store_2addr_stride64_b64 @write2_b64 @write2st64_b64");
