/* The state of a launch, of its workgroups and of their waves.

   When a wave first reaches an address, ROCm's own disassembler turns the code there into text.
   Each line is looked up by its mnemonic, and lowered to steps. A step is a C function with a few
   operands, and runs for all the waves of a workgroup that are at that place. */
#pragma once
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "emulation.h" /* The virtual GPU's. */

#define EXPORTED __attribute__((visibility("default")))
#define INLINE static inline __attribute__((always_inline))
#define OUT_OF_LINE \
    static __attribute__((noinline)) /* For rare paths, to keep common ones short. */
#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef float f32;
typedef double f64;

/* A bit for each lane. */
#if LANES == 32
typedef u32 mask;
#else
typedef u64 mask;
#endif
static const mask ALL_LANES = ~(mask)0;

/* One vector register. A value of 64 bits takes two neighbouring rows. */
typedef u32 row[LANES] __attribute__((aligned(64)));

/* The scalar registers that follow the numbered ones. The last few are the emulator's own. */
enum {
    VCC = 106,
    TTMP = 108,
    M0 = 124,
    EXEC = 126,
    FLAT_SCRATCH = 128,
    SCC = 130,
    DENORMAL_MODE = 131,
    ZERO = 132, /* Never written. */
    SINK = 134, /* Never read. */
    SAVED_EXEC = 136,
    SPARE = 138,
    SCALARS = 144,
};
/* The rows that follow the VGPRs. Temporary ones last for one instruction. */
enum { FIRST_AGPR = 256, FIRST_TEMPORARY = 512, ROWS = 544 };
enum { MAX_WAVES = 1024 / LANES, MAX_LDS = 64 << 10, LARGEST_ACCESS = 16 };
/* The high halves of the flat addresses that mean LDS and scratch, as the driver reports them. */
enum { LDS_APERTURE = 1 << 16, SCRATCH_APERTURE = 2 << 16 };
/* A bit in the last word of a buffer's descriptor, which AMD calls ADD_TID_ENABLE. */
enum { PER_LANE_BUFFER = 1 << 23 };
/* The parts of a denormal mode. With both bits of a part set, denormals are kept. */
enum { KEEPS_F32 = 3, KEEPS_F16_AND_F64 = 12 };

enum state { RUNNING, SLEEPING, AT_BARRIER, ENDED };

/* Where the lanes of a load or store go, on the host. */
struct cells {
    u8 *run;       /* If set, all lanes follow each other from here, and `each` is not filled. */
    mask reaching; /* The lanes that are active and in range. The others read zeros. */
    mask strays;   /* The active lanes that are past the end of LDS by mistake. */
    _Alignas(32) u8 *each[LANES];
    u8 cut_short[LANES][LARGEST_ACCESS]; /* Loads that are only partly in range. */
};

struct wave {
    u32 s[SCALARS];
    u64 pc;
    enum state state;
    struct workgroup *group;
    u8 *scratch;
    u64 awaited_arrivals; /* At a barrier of the whole grid, how many open it. */
    struct cells cells;
    row aside[4]; /* Holds a result of which only some lanes will be kept. */
    row v[ROWS];
};

struct workgroup {
    struct job *job;
    struct workgroup *next; /* In a list of waiting or of spare ones. */
    u32 id[3], size[3], wave_count, lds_size;
    u8 *scratch;
    struct region recent[8];
    u32 next_recent;
    jmp_buf escape;              /* Ends its turn when the launch is given up. */
    u64 first_phase, phase;      /* The phase changes at each barrier. */
    struct lds_history *history; /* The sanitizer's. */
    row item_ids[MAX_WAVES][3];
    u8 lds[MAX_LDS];
    struct wave waves[MAX_WAVES];
};

struct target {
    const char *name;
    int generation; /* 9, 10, 11 or 12. */
    bool packs_ids; /* All three ids of a work item come in v0. */
};

struct descriptor {
    u32 lds_size, scratch_size, argument_size, reserved;
    i64 entry;
    u8 unused[20];
    u32 resources3, resources1, resources2;
    u16 properties, preload;
};

/* A launch that is being run. */
struct job {
    struct launch launch;
    struct target target;
    struct descriptor kernel;
    u64 entry, group_count;
    u32 groups[3], scratch_size, most_resident;
    u32 first_scalars[SCALARS];
    bool flushes; /* The kernel starts out flushing denormal floats. */
    bool given_up, has_finding;
    u64 slice_ends;

    _Alignas(64) u64 next_group; /* Threads change these, so they have their own cache line. */
    u64 grid_arrivals;
    u32 resident;
    pthread_mutex_t lock;
    struct workgroup *first_waiting, *last_waiting;
};

/* The offset of a row in a wave, or the address of a constant row. */
typedef uintptr_t place;

struct step;
/* `waves` ends with NULL, and holds at least one. */
typedef void handler(const struct step *step, struct wave *const *waves);
struct step {
    handler *run;
    place d, a, b, c; /* The result and the sources. */
    u8 sd, sa, sb;    /* The same in scalar registers. */
    u8 size;          /* The bytes that a lane loads or stores. */
    u64 x, y;         /* Constants. Scalar sources are s[sa] | x and s[sb] | y. */
    u64 address;      /* Of the instruction. */
};

/* A straight run of code. Its last step sets each wave's pc. */
struct block {
    u64 key;
    struct block *next;
    int step_count;
    struct step steps[];
};

/* decoding/comgr.c */
u64 disassemble(const struct job *job, u64 address, char *text, size_t room);
void source_line(const struct job *job, u64 address, char *text, size_t room);

/* decoding/blocks.c */
struct target target_named(const char *name);
const struct block *block_at(const struct job *job, u64 address);
void forget_stale_blocks(u32 code_generation);

/* running/launch.c */
u64 clock_ns(void);

/* running/workgroups.c */
void prepare_scalars(struct job *job);
struct workgroup *take_workgroup(struct job *job);
void start_workgroup(struct workgroup *group, u64 number);
void release_workgroup(struct workgroup *group);

/* running/lockstep.c. The state is RUNNING, SLEEPING or ENDED. */
enum state run_turn(struct workgroup *group);

/* running/threads.c */
void on_threads(const struct driver *driver, void (*work)(struct job *), struct job *job, u64 most);

/* running/reports.c. `address` is that of the instruction. */
enum { LONGEST_PLACE = 800 };
void refuse_launch(struct job *job, const char *what);
_Noreturn void give_up(const struct wave *w, u64 address, const char *what);
_Noreturn void fault(const struct wave *w, u64 address, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void finding(const struct wave *w, u64 address, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void describe_instruction(const struct job *job, u64 address, char *text, size_t room);
