/* Usage: shapes TARGET < FUNCTIONS

   Disassembles GPU functions with comgr, and prints one line for each shape of instruction:

       COUNT <tab> LANES <tab> EXAMPLE <tab> REFUSAL

   A shape is an instruction's text without its register numbers and values. Each distinct
   instruction is offered to the emulator for its wave size, which VGPU_EMULATOR_32 or _64 names, as
   on any emulated GPU. REFUSAL is why the example was refused, if it was. Each function on the
   input is two 32-bit numbers, its lanes and its size, and then its bytes. */
#include <amd_comgr/amd_comgr.h>
#include <ctype.h>
#include <dlfcn.h>
#include <err.h>
#include <search.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TEXT = 512, MAX_WORDS = 5, CACHE_BITS = 22, EXEC = 126 };

struct shape {
    char *key, *example, *refusal;
    uint32_t lanes;
    uint64_t count;
};

/* Libraries repeat themselves, so an encoding that was seen lately is not disassembled again. */
static struct encoding {
    uint32_t words[MAX_WORDS], length;
    struct shape *shape;
} cache[1 << CACHE_BITS];

typedef const char *refusal_function(const char *target, const char *text);
static const char *target;
static amd_comgr_disassembly_info_t disassembler;
static void *shapes;

static uint64_t read_code(uint64_t from, char *to, uint64_t size, void *text) {
    memcpy(to, (const void *)from, size);
    return size;
}

static void keep_text(const char *line, void *text) {
    snprintf(text, MAX_TEXT, "%s", line + strspn(line, " \t"));
}

static void ignore_address(uint64_t address, void *text) {}

/* Returns the instruction's length in words, or 0. */
static uint32_t ask_comgr(const uint32_t *code, char *text) {
    uint64_t size;
    bool failed = amd_comgr_disassemble_instruction(disassembler, (uint64_t)code, text, &size);
    return failed ? 0 : size / sizeof *code;
}

/* comgr decodes gfx9's v_cmpx only if its first byte, the result, is EXEC. Tensile names others. */
static uint32_t ask_about_cmpx(const uint32_t *code, char *text) {
    uint32_t changed[8] = {(code[0] & ~0xffu) | EXEC, code[1]}, result = code[0] & 0xff;
    char other[MAX_TEXT], name[64];
    int rest = 0;
    if (ask_comgr(changed, other)) sscanf(other, "v_cmpx%63s exec,%n", name, &rest);
    if (!rest) return 0;
    snprintf(text, MAX_TEXT, "v_cmpx%s s[%u:%u],%s", name, result, result + 1, other + rest);
    return 2;
}

/* Copies `text` with a # for each number that is not part of a name such as v_add_f32. */
static void write_shape(const char *text, char *shape) {
    while (*text) {
        size_t length = strspn(text, "0123456789_abcdefghijklmnopqrstuvwxyz"
                                     "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
        if (!length) {
            *shape++ = *text++;
            continue;
        }
        bool is_register = strchr("vsa", text[0]) && isdigit(text[1]);
        if (is_register) *shape++ = text[0];
        if (!strncmp(text, "0x", 2)) *shape++ = 'x';
        if (is_register || isdigit(text[0])) *shape++ = '#';
        else shape = mempcpy(shape, text, length);
        text += length;
    }
    *shape = 0;
}

static int compare_shapes(const void *left, const void *right) {
    const struct shape *a = left, *b = right;
    if (a->lanes != b->lanes) return a->lanes < b->lanes ? -1 : 1;
    if (!a->refusal != !b->refusal) return a->refusal ? -1 : 1;
    return strcmp(a->key, b->key);
}

static struct shape *shape_of(const char *text, uint32_t lanes, const char *refusal) {
    char key[2 * MAX_TEXT];
    write_shape(text, key);
    struct shape wanted = {.key = key, .lanes = lanes, .refusal = (char *)refusal};
    struct shape **found = tfind(&wanted, &shapes, compare_shapes);
    if (found) return *found;
    struct shape *shape = malloc(sizeof *shape);
    *shape = (struct shape){strdup(key), strdup(text), refusal ? strdup(refusal) : NULL, lanes, 0};
    tsearch(shape, &shapes, compare_shapes);
    return shape;
}

static refusal_function *load_emulator(const char *variable) {
    if (!getenv(variable)) errx(2, "%s is not set. Pass --gpu-policy emulated.", variable);
    void *library = dlopen(getenv(variable), RTLD_NOW | RTLD_LOCAL);
    refusal_function *function = library ? dlsym(library, "refusal_of") : NULL;
    if (!function) errx(1, "%s", dlerror());
    return function;
}

static const char *ask_emulator(const char *text, uint32_t lanes) {
    static refusal_function *for_32, *for_64;
    refusal_function **refusal_of = lanes == 32 ? &for_32 : &for_64;
    if (!*refusal_of)
        *refusal_of = load_emulator(lanes == 32 ? "VGPU_EMULATOR_32" : "VGPU_EMULATOR_64");
    return (*refusal_of)(target, text);
}

static struct encoding *slot_of(const uint32_t *code, uint32_t length) {
    uint64_t hash = 0;
    for (uint32_t i = 0; i < length; i++) hash = (hash + code[i]) * 0x9e3779b97f4a7c15;
    return &cache[hash >> (64 - CACHE_BITS)];
}

static struct encoding *decode(const uint32_t *code, uint32_t lanes) {
    for (uint32_t length = 1; length <= 3; length++) {
        struct encoding *seen = slot_of(code, length);
        if (seen->length == length && seen->shape->lanes == lanes &&
            !memcmp(seen->words, code, length * sizeof *code))
            return seen;
    }
    char text[MAX_TEXT];
    const char *refusal = NULL;
    uint32_t length = ask_comgr(code, text) ?: ask_about_cmpx(code, text);
    if (!length) {
        snprintf(text, sizeof text, ".long 0x%08x, 0x%08x", code[0], code[1]);
        refusal = "comgr cannot decode it";
        length = 1;
    } else {
        refusal = ask_emulator(text, lanes);
    }
    if (length > MAX_WORDS) errx(1, "an instruction is too long: %s", text);
    struct encoding *slot = slot_of(code, length);
    *slot = (struct encoding){.length = length, .shape = shape_of(text, lanes, refusal)};
    memcpy(slot->words, code, length * sizeof *code);
    return slot;
}

static void print_shape(const void *node, VISIT visit, int depth) {
    const struct shape *shape = *(struct shape *const *)node;
    if (visit == postorder || visit == leaf)
        printf("%lu\t%u\t%s\t%s\n", shape->count, shape->lanes, shape->example,
               shape->refusal ?: "");
}

int main(int argc, char **argv) {
    if (argc != 2) errx(2, "usage: shapes TARGET < FUNCTIONS");
    target = argv[1];
    char isa[64];
    snprintf(isa, sizeof isa, "amdgcn-amd-amdhsa--%s", target);
    if (amd_comgr_create_disassembly_info(isa, read_code, keep_text, ignore_address, &disassembler))
        errx(1, "comgr does not know %s", target);

    struct {
        uint32_t lanes, size;
    } function;
    while (fread(&function, sizeof function, 1, stdin)) {
        /* The disassembler reads ahead. */
        uint32_t *code = calloc(function.size + 64, 1), *end = code + function.size / sizeof *code;
        if (!fread(code, function.size, 1, stdin)) errx(1, "the input is cut short");
        for (const uint32_t *next = code; next < end;) {
            struct encoding *instruction = decode(next, function.lanes);
            instruction->shape->count++;
            next += instruction->length;
        }
        free(code);
    }
    twalk(shapes, print_shape);
    return 0;
}
