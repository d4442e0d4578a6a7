/* Does on the CPU what the runtimes' own kernels for copies and fills would do, so that data moves.

   Their arguments are private to ROCm and change between releases. A kernel is known by its name
   and the sizes of its arguments. Any other is left to the emulator, which is slower, covers fewer
   targets, and takes long to compile. With no emulator, it is logged as unemulated. */
#include "virtual_gpu.h"

#define HIP_BLIT_PREFIX "__amd_rocclr_"

struct arguments {
    union { /* A kernel's arguments, seen as 64-bit and as 32-bit words. */
        uint64_t wide[16];
        uint32_t narrow[32];
    };
    uint32_t rows; /* The height of its grid, in workgroups. */
};

/* Shortens `size` to the part that lies in one allocation; mapped buffers can be neighbours. */
static uint8_t *reach(uint64_t address, uint64_t *size) {
    struct allocation allocation = allocation_at(address);
    if (!allocation.size) {
        record("fault", "a copy or fill reached memory that the virtual GPU does not know");
        return NULL;
    }
    *size = SMALLER(*size, allocation.start + allocation.size - address);
    return allocation.host + (address - allocation.start);
}

static bool copy(uint64_t to, uint64_t from, uint64_t size) {
    for (uint64_t done = 0, part; done < size; done += part) {
        part = size - done;
        uint8_t *target = reach(to + done, &part), *source = reach(from + done, &part);
        if (!target || !source) return false;
        memmove(target, source, part);
    }
    return true;
}

/* Frameworks clear gigabytes. Giving whole pages back clears them, and takes no real memory. */
static void clear_video_memory(uint8_t *start, uint64_t size) {
    uint64_t head = SMALLER(-(uint64_t)start % PAGE, size), pages = (size - head) / PAGE * PAGE;
    if (pages < 64 * PAGE || madvise(start + head, pages, MADV_DONTNEED)) pages = 0;
    memset(start, 0, head);
    memset(start + head + pages, 0, size - head - pages);
}

static bool fill(uint64_t to, uint64_t size, const uint8_t *pattern, uint64_t length) {
    bool zeros = !pattern[0] && !memcmp(pattern, pattern + 1, length - 1);
    for (uint64_t done = 0, part; done < size; done += part) {
        part = size - done;
        uint8_t *target = reach(to + done, &part);
        if (!target) return false;
        if (zeros && allocation_at(to + done).gpu) {
            clear_video_memory(target, part);
            continue;
        }
        for (uint64_t i = 0; i < SMALLER(length, part); i++)
            target[i] = pattern[(done + i) % length];
        for (uint64_t filled = length; filled < part; filled *= 2)
            memcpy(target + filled, target, SMALLER(filled, part - filled));
    }
    return true;
}

static const void *known_bytes(uint64_t address, uint64_t size) {
    const void *found = size ? host_address(address, size) : NULL;
    if (!found) record("fault", "a copy or fill is described in no memory that the GPU knows");
    return found;
}

static bool fill_from(uint64_t to, uint64_t size, uint64_t pattern_address, uint64_t length) {
    const uint8_t *pattern = known_bytes(pattern_address, length);
    return pattern && fill(to, size, pattern, length);
}

/* ROCm 6 and later: source, target, size. */
static void copy_bytes(const struct arguments *a) { copy(a->wide[1], a->wide[0], a->wide[2]); }

/* ROCm 5: source, target, their two origins, the size, and the unit in which all are counted. */
static void copy_units(const struct arguments *a) {
    uint64_t unit = a->narrow[10];
    copy(a->wide[1] + a->wide[3] * unit, a->wide[0] + a->wide[2] * unit, a->wide[4] * unit);
}

/* ROCm 5: the size is in words, with one more for a remainder. A remainder of 8 means bytes. */
static void copy_words(const struct arguments *a) {
    uint64_t remainder = a->narrow[10];
    uint64_t size = remainder == 8 ? a->wide[4] : (a->wide[4] - 1) * 4 + remainder;
    copy(a->wide[1] + a->wide[3], a->wide[0] + a->wide[2], size);
}

/* Source and target; for each a row pitch, a slice pitch and an origin; width, height and depth. */
static void copy_box(const struct arguments *a, uint64_t unit) {
    const uint64_t *from = a->wide + 4, *to = a->wide + 8, *size = a->wide + 12;
    for (uint64_t z = 0; z < size[2]; z++)
        for (uint64_t y = 0; y < size[1]; y++)
            if (!copy(a->wide[1] + (to[2] + y * to[0] + z * to[1]) * unit,
                      a->wide[0] + (from[2] + y * from[0] + z * from[1]) * unit, size[0] * unit))
                return;
}
static void copy_box_of_bytes(const struct arguments *a) { copy_box(a, 1); }
static void copy_box_of_units(const struct arguments *a) { copy_box(a, a->wide[15]); }

/* The address of a list of copies, with one for each row of workgroups. */
static void copy_each(const struct arguments *a) {
    const struct {
        uint64_t from, to, units;
        uint32_t unit, more_bytes;
    } *list = known_bytes(a->wide[0], a->rows * sizeof *list);
    for (uint32_t i = 0; list && i < a->rows; i++)
        copy(list[i].to, list[i].from, list[i].units * list[i].unit + list[i].more_bytes);
}

/* ROCm 10 fills in five pieces: bytes, a word of 8, tiles of 16, another word, and more bytes. */
static void fill_pieces(const struct arguments *a) {
    const struct {
        uint64_t head, pattern;
        uint8_t tile[16], first_word[8], last_word[8];
        uint64_t tile_count, passes, stride, length, tail_offset, first, last, tail, tiles;
        uint16_t head_size, first_count, last_count, tail_size;
    } *given = (const void *)a->wide;
    if (given->head_size) fill_from(given->head, given->head_size, given->pattern, given->length);
    fill(given->first, 8 * given->first_count, given->first_word, 8);
    fill(given->tiles, 16 * given->tile_count, given->tile, 16);
    fill(given->last, 8 * given->last_count, given->last_word, 8);
    for (uint64_t i = 0; i < given->tail_size; i++)
        copy(given->tail + i, given->pattern + ((given->tail_offset + i) & (given->length - 1)), 1);
}

/* Target; the pattern, repeated to 16 bytes; the target's layout and the size, as for a copy. */
static void fill_box(const struct arguments *a) {
    const uint64_t *to = a->wide + 4, *size = a->wide + 8;
    for (uint64_t z = 0; z < size[2]; z++)
        for (uint64_t y = 0; y < size[1]; y++)
            if (!fill(a->wide[0] + to[2] + y * to[0] + z * to[1], size[0],
                      (const uint8_t *)&a->wide[2], 16))
                return;
}

/* ROCm 6 and 7: target, pattern, the pattern's length in units, the unit, the target's end. */
static void fill_to_end(const struct arguments *a) {
    uint64_t length = (uint64_t)a->narrow[4] * a->narrow[5];
    fill_from(a->wide[0], a->wide[3] - a->wide[0], a->wide[1], length);
}

/* Older fills start with four targets, for units of 1, 2, 4 and 8 bytes, of which one is set. Then
   come the pattern, its length, an origin and a width; rows add a height and a pitch. */
static void fill_typed(const struct arguments *a, uint64_t width, uint64_t height, uint64_t pitch) {
    int type = 3;
    while (type && !a->wide[type]) type--;
    uint64_t unit = 1 << type;
    for (uint64_t y = 0; y < height; y++)
        if (!fill_from(a->wide[type] + (a->wide[6] + y * pitch) * unit, width * unit, a->wide[4],
                       a->narrow[10] * unit))
            return;
}

static void fill_patterns(const struct arguments *a) {
    fill_typed(a, a->wide[7] * a->narrow[10], 1, 0);
}

static void fill_rows(const struct arguments *a) {
    fill_typed(a, a->wide[7], a->wide[8], a->wide[9]);
}

/* A target of 32 bits or one of 64, and the value. */
static void write_value(const struct arguments *a) {
    uint64_t size = a->wide[0] ? 4 : 8;
    fill(a->wide[0] ? a->wide[0] : a->wide[1], size, (const uint8_t *)&a->wide[2], size);
}

/* The emulator has no global wave sync to prepare, and without it nothing uses that or the heap. */
static void do_nothing(const struct arguments *a) {}

static const struct {
    const char *name, *sizes;
    void (*run)(const struct arguments *);
} hip_blits[] = {
    {"copyBuffer", "8,8,8,4,4,8,4,4,", copy_bytes},    /* 7.2 */
    {"copyBuffer", "8,8,8,4,4,8,4,", copy_bytes},      /* 6.4 */
    {"copyBuffer", "8,8,8,8,8,4,", copy_words},        /* 5.7 */
    {"copyBufferAligned", "8,8,8,8,8,4,", copy_units}, /* 5.7 */
    {"copyBufferRect", "8,8,32,32,32,", copy_box_of_bytes},
    {"copyBufferRectAligned", "8,8,32,32,32,", copy_box_of_units},
    {"copyBufferRectUnaligned", "8,8,32,32,32,", copy_box_of_bytes},
    {"copyBufferRectStream", "8,8,32,32,32,", copy_box_of_bytes},
    {"copyBufferBatch", "8,4,4,", copy_each},
    {"fillBufferUnAligned", "8,8,16,8,8,8,8,8,8,8,8,8,8,8,8,", fill_pieces},
    {"fillBufferRect", "8,16,32,32,", fill_box},
    {"fillBufferAligned", "8,8,4,4,8,4,4,", fill_to_end},     /* 7.2 */
    {"fillBufferAligned", "8,8,4,4,8,4,", fill_to_end},       /* 6.4 */
    {"fillBufferAligned", "8,8,8,8,8,4,8,8,", fill_patterns}, /* 5.7 */
    {"fillBufferAligned2D", "8,8,8,8,8,4,8,8,8,8,", fill_rows},
    {"streamOpsWrite", "8,8,8,", write_value},
    {"streamOpsWrite", "8,8,8,8,", write_value}, /* 5.7 */
    {"initHeap", "8,8,4,4,", do_nothing},
    {"gwsInit", "4,", do_nothing},
};

static bool read_arguments(const struct dispatch *packet, struct arguments *arguments) {
    uint64_t size = sizeof arguments->wide;
    const uint8_t *found = reach(packet->arguments, &size);
    *arguments = (struct arguments){.rows = packet->grid[1] / (packet->workgroup[1] ?: 1)};
    if (found) memcpy(arguments, found, size);
    return found;
}

bool is_hip_blit(const struct kernel *kernel) {
    return !strncmp(kernel->name.start, HIP_BLIT_PREFIX, strlen(HIP_BLIT_PREFIX));
}

bool run_hip_blit(const struct kernel *kernel, const struct dispatch *packet) {
    struct arguments arguments;
    char name[64], sizes[128];
    int prefix = strlen(HIP_BLIT_PREFIX);
    int length = kernel->name.length - prefix;
    snprintf(name, sizeof name, "%.*s", length, kernel->name.start + prefix);
    if (settings()->emulates && !strcmp(name, "initHeap")) return false;
    bool described = argument_sizes(kernel, sizes, sizeof sizes);
    for (size_t i = 0; described && i < COUNT(hip_blits); i++) {
        if (strcmp(name, hip_blits[i].name) || strcmp(sizes, hip_blits[i].sizes)) continue;
        if (read_arguments(packet, &arguments)) hip_blits[i].run(&arguments);
        return true;
    }
    if (has_emulator()) return false;
    record("unemulated", "HIP's own kernel %s, whose arguments have the sizes %s", name, sizes);
    return true;
}

/* ROCr has three kernels, with no names. Its copies take a source and a target for each phase, and
   then the ends; its fill takes a start, two ends and a word. All end with the size of the grid. */
bool run_rocr_blit(const struct dispatch *packet) {
    struct arguments a;
    if (packet->arguments && read_arguments(packet, &a)) {
        bool is_copy = a.wide[1] - a.wide[0] == a.wide[3] - a.wide[2];
        bool aligned = a.wide[0] % 4 == a.wide[1] % 4;
        if (is_copy && a.narrow[aligned ? 20 : 12] == packet->grid[0]) {
            copy(a.wide[1], a.wide[0], a.wide[aligned ? 8 : 4] - a.wide[0]);
            return true;
        }
        if (a.narrow[7] == packet->grid[0] && a.wide[0] <= a.wide[1] && a.wide[1] <= a.wide[2]) {
            fill(a.wide[0], a.wide[2] - a.wide[0], (const uint8_t *)&a.narrow[6], 4);
            return true;
        }
    }
    if (has_emulator() && allocation_at(packet->descriptor).size) return false;
    record("unemulated", "a kernel that no loaded code object names");
    return true;
}
