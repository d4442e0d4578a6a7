/* Asks comgr, the compiler library of the ROCm that the program uses, about machine code. */
#include <ctype.h>
#include <dlfcn.h>

#include "../emulator.h"

/* comgr's handles are 64 bits wide, and a status of 0 is success. */
typedef u64 comgr_handle;

static pthread_mutex_t comgr_lock = PTHREAD_MUTEX_INITIALIZER;

/* HIP has loaded it, perhaps under another name. A program that uses only ROCr has not. */
static void *comgr_function(const struct job *job, const char *name) {
    void *function = job->launch.driver->loaded_function(name);
    if (function) return function;
    void *library =
        dlopen("libamd_comgr.so.3", RTLD_LAZY) ?: dlopen("libamd_comgr.so.2", RTLD_LAZY);
    return library ? dlsym(library, name) : NULL;
}

struct reading {
    const u8 *end;
    char *text;
    size_t room;
};

static u64 read_code(u64 from, char *to, u64 size, void *data) {
    u64 left = (u64)((struct reading *)data)->end - from;
    size = size < left ? size : left;
    memcpy(to, (void *)from, size);
    return size;
}

static void keep_text(const char *text, void *data) {
    struct reading *reading = data;
    snprintf(reading->text, reading->room, "%s", text + strspn(text, " \t"));
}

static void ignore_address(u64 address, void *data) {}

static u64 decode_with_comgr(const struct job *job, const u8 *code, struct reading reading) {
    static int (*decode)(comgr_handle disassembler, u64 address, void *data, u64 *size);
    static comgr_handle disassembler;
    static const char *target;
    if (target != job->target.name) {
        int (*create)(const char *isa, void *read, void *print, void *annotate, comgr_handle *) =
            comgr_function(job, "amd_comgr_create_disassembly_info");
        int (*destroy)(comgr_handle) = comgr_function(job, "amd_comgr_destroy_disassembly_info");
        char isa[64];
        if (decode) destroy(disassembler);
        target = job->target.name;
        snprintf(isa, sizeof isa, "amdgcn-amd-amdhsa--%s", target);
        bool created = create && !create(isa, read_code, keep_text, ignore_address, &disassembler);
        decode = created ? comgr_function(job, "amd_comgr_disassemble_instruction") : NULL;
    }
    u64 size;
    return decode && !decode(disassembler, (u64)code, &reading, &size) ? size : 0;
}

/* comgr rejects a v_cmpx whose first byte, the result, is not EXEC. Tensile writes those for gfx9.
 */
static u64 decode_cmpx(const struct job *job, const u8 *code, char *text, size_t room) {
    u8 changed[8];
    char other[200], name[32];
    int rest = 0;
    memcpy(changed, code, sizeof changed);
    changed[0] = EXEC;
    struct reading reading = {changed + sizeof changed, other, sizeof other};
    if (!decode_with_comgr(job, changed, reading)) return 0;
    sscanf(other, "v_cmpx%31s exec,%n", name, &rest);
    if (!rest) return 0;
    snprintf(text, room, "v_cmpx%s s[%d:%d],%s", name, *code, *code + 1, other + rest);
    return sizeof changed;
}

/* Returns the size of the instruction, or 0 if there is none. */
u64 disassemble(const struct job *job, u64 address, char *text, size_t room) {
    struct region region = job->launch.driver->region_at(address);
    if (!region.size) return 0;
    const u8 *code = region.host + (address - region.start), *end = region.host + region.size;
    pthread_mutex_lock(&comgr_lock);
    u64 size = decode_with_comgr(job, code, (struct reading){end, text, room});
    if (!size && end - code >= 8) size = decode_cmpx(job, code, text, room);
    pthread_mutex_unlock(&comgr_lock);
    return size;
}

/* comgr prints "FUNCTION at FILE:LINE:COLUMN" for each inlined call, the innermost first. The first
   that is not in HIP's or the compiler's headers is the one that a user can act on. */
static void keep_users_line(const char *frames, void *data) {
    struct reading *reading = data;
    char *rest = strdupa(frames);
    for (char *frame; !*reading->text && (frame = strsep(&rest, "\n"));) {
        char *at = strstr(frame, " at "), *file = at ? at + strlen(" at ") : frame;
        char *column = strrchr(file, ':');
        if (!column || !isdigit(column[1]) || strstr(file, ":0:")) continue;
        if (strstr(file, "/include/hip/") || strstr(file, "/lib/clang/")) continue;
        snprintf(reading->text, reading->room, "%.*s", (int)(column - file), file);
    }
}

/* Gives FILE:LINE, or nothing if the code was built without them. */
void source_line(const struct job *job, u64 address, char *text, size_t room) {
    enum { EXECUTABLE = 8 };
    int (*create_data)(int kind, comgr_handle *) = comgr_function(job, "amd_comgr_create_data");
    int (*set_data)(comgr_handle, size_t, const void *) = comgr_function(job, "amd_comgr_set_data");
    int (*release_data)(comgr_handle) = comgr_function(job, "amd_comgr_release_data");
    int (*create)(comgr_handle data, void *print, comgr_handle *) =
        comgr_function(job, "amd_comgr_create_symbolizer_info");
    int (*symbolize)(comgr_handle, u64 address, bool is_code, void *data) =
        comgr_function(job, "amd_comgr_symbolize");
    int (*destroy)(comgr_handle) = comgr_function(job, "amd_comgr_destroy_symbolizer_info");
    struct debug_code code = job->launch.driver->debug_code_at(address);
    struct reading reading = {.text = text, .room = room};
    comgr_handle data, symbolizer;
    *text = 0;
    if (!code.size || !create || create_data(EXECUTABLE, &data)) return;
    if (!set_data(data, code.size, code.elf) && !create(data, keep_users_line, &symbolizer)) {
        symbolize(symbolizer, address - code.load_address, true, &reading);
        destroy(symbolizer);
    }
    release_data(data);
}
