/* A vector load, store or atomic is two steps. The first finds each lane's cell on the host, and
   differs by address space. The second moves the data, and all spaces share it. */
#pragma once
#include "instruction.h"

enum space { GLOBAL, FLAT, SCRATCH, BUFFER, LDS };
enum effect { READS, WRITES, UPDATES };

struct access {
    enum space space;
    enum effect effect;
    const struct operand *address; /* The register with each lane's own part. */
    i64 offset;
    int size;
    place data; /* What is written, from its bit `shift` on. */
    int shift;
};

/* `run` is the wave's `cells.run`. The caller reads it once, so that loops can be vectorised. */
INLINE u8 *cell(const struct wave *w, u8 *run, int lane, int size) {
    return run ? run + lane * size : w->cells.each[lane];
}

/* instructions/addresses.c */
const struct meaning *memory_meaning(const struct instruction *in);
struct access access_of(struct instruction *in, const struct meaning *meaning, enum effect effect);
void lower_address(struct instruction *in, struct access access);
const char *effect_name(enum effect effect);
const struct region *look_up_region(struct workgroup *group, u64 address);
u8 *reach(struct wave *w, u64 instruction, u64 address, u64 size, enum effect effect);

INLINE const struct region *region_holding(struct workgroup *group, u64 address) {
    for (const struct region *each = group->recent; each < group->recent + COUNT(group->recent);
         each++)
        if (address - each->start < each->size) return each;
    return look_up_region(group, address);
}

/* running/sanitizer.c */
void watch_lds(struct instruction *in, struct access access);
