/* Keeps the code objects that have source lines, for the emulator's messages. What the runtime
   loads into the GPU's memory lacks them, and the original may be freed. */
#include "virtual_gpu.h"

static struct loaded_code {
    struct debug_code code;
    uint64_t loaded_size;
    struct loaded_code *earlier;
} *latest_code;

/* One without lines is noted too, since it may take the place of one that had them. */
void note_loaded_code(struct bytes elf, uint64_t load_address, uint64_t loaded_size) {
    static const char section[] = ".debug_line";
    struct loaded_code *added = malloc(sizeof *added);
    if (!added) return;
    void *copy = memmem(elf.start, elf.size, section, sizeof section) ? malloc(elf.size) : NULL;
    if (copy) memcpy(copy, elf.start, elf.size);
    *added = (struct loaded_code){{copy, copy ? elf.size : 0, load_address}, loaded_size, NULL};
    pthread_mutex_lock(&memory_lock);
    added->earlier = latest_code;
    latest_code = added;
    pthread_mutex_unlock(&memory_lock);
}

struct debug_code debug_code_at(uint64_t address) {
    pthread_mutex_lock(&memory_lock);
    const struct loaded_code *each = latest_code;
    pthread_mutex_unlock(&memory_lock);
    while (each && address - each->code.load_address >= each->loaded_size) each = each->earlier;
    return each ? each->code : (struct debug_code){0};
}
