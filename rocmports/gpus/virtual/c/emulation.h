/* What the virtual GPU's library and the emulator know of each other. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "hsa.h"

/* Memory that the GPU can reach. Its size is 0 if there is none. */
struct region {
    uint64_t start, size;
    uint8_t *host;
    uint64_t follows; /* If it is the sanitizer's padding, the size of the allocation before it. */
};

/* A code object with source lines, as it was before loading. Its size is 0 if there is none. */
struct debug_code {
    const void *elf;
    uint64_t size, load_address;
};

enum trouble {
    UNSUPPORTED, /* The emulator lacks something, and gives up the launch. */
    FAULT,       /* A bad address or a trap. Reporting it aborts the process, as a card would. */
    FINDING,     /* A mistake that the sanitizer saw. The launch goes on. */
};

struct driver {
    struct region (*region_at)(uint64_t address);
    struct debug_code (*debug_code_at)(uint64_t address);
    int (*interrupt)(uint32_t event);
    void (*report)(enum trouble kind, const char *message);
    void *(*loaded_function)(const char *name);
    void (*adopt_thread)(void); /* Makes a crash of the calling thread ours, not the program's. */
    bool sanitize;
    int threads;
};

struct launch {
    const struct driver *driver;
    const char *target, *kernel_name;
    int kernel_name_length;
    const struct dispatch *packet;
    uint64_t queue, number;
    uint32_t code_generation; /* Changes when the runtime flushes the instruction cache. */
};

/* Runs a launch for a short while, so that other queues get their turn, and returns whether it has
   ended. `progress` starts as NULL, and is handed in again until then. Only one thread calls it.
   The emulator is built once for each wave size, and each build exports this as `emulate`. */
struct job;
typedef bool emulate_function(const struct launch *launch, struct job **progress);
