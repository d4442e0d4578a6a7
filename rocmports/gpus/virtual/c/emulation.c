/* Hands launches to the emulator, which is a library of its own for each wave size. */
#include "virtual_gpu.h"
#include <dlfcn.h>

enum { PROPERTIES_IN_DESCRIPTOR = 56, HAS_32_LANES = 1 << 10, READ_INDEX_IN_QUEUE = 128 };

enum { PATIENCE_SECONDS = 20 };

uint32_t code_generation;
/* When a launch was given up, if the program has not waited for the GPU since. */
static uint64_t given_up_ns;

/* As on a card. The GPU's thread blocks signals, and a handler of the program's could not go on. */
static void abort_process(void) {
    sigset_t only_abort;
    sigemptyset(&only_abort);
    sigaddset(&only_abort, SIGABRT);
    signal(SIGABRT, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &only_abort, NULL);
    raise(SIGABRT);
}

/* The line on stderr shows among the output of the test that is running. */
static void report_trouble(enum trouble kind, const char *message) {
    static const char *logged[] = {"kernel-unsupported", "kernel-fault", "kernel-finding"};
    static const char *printed[] = {"unsupported", "fault", "sanitizer"};
    const char *test = getenv("PYTEST_CURRENT_TEST") ?: "";
    struct text fields[] = {TEXT(message), TEXT(program_invocation_short_name), TEXT(test)};
    record_fields(logged[kind], fields, COUNT(fields));
    if (!ftrylockfile(stdout)) {
        fflush(stdout);
        funlockfile(stdout);
    }
    dprintf(STDERR_FILENO, "emulated GPU: %s: %s\n", printed[kind], message);
    if (kind == FAULT) abort_process();
    if (kind == UNSUPPORTED) __atomic_store_n(&given_up_ns, now_ns(), __ATOMIC_RELAXED);
}

/* A program that polls for what such a launch would have written would hold up all later tests. */
void end_hopeless_wait(void) {
    uint64_t since = __atomic_load_n(&given_up_ns, __ATOMIC_RELAXED);
    if (!since || now_ns() - since < PATIENCE_SECONDS * 1000000000ull) return;
    report_trouble(UNSUPPORTED, "the program seems to wait for a launch that was given up");
    abort_process();
}

static void adopt_thread(void) { acting_as_gpu = true; }

bool has_emulator(void) { return *settings()->emulators[0] || *settings()->emulators[1]; }

/* Returns NULL, and says why, if it cannot be loaded. */
static emulate_function *emulator_for(bool has_64_lanes) {
    static emulate_function *loaded[2];
    if (loaded[has_64_lanes]) return loaded[has_64_lanes];
    const char *path = settings()->emulators[has_64_lanes];
    void *library = *path ? ((__typeof__(&dlopen))LIBC(dlopen))(path, RTLD_NOW) : NULL;
    if (library)
        return loaded[has_64_lanes] = ((__typeof__(&dlsym))LIBC(dlsym))(library, "emulate");
    const char *why = *path ? ((__typeof__(&dlerror))LIBC(dlerror))() : "none was built";
    record("unemulated", "waves of %d lanes (%s)", has_64_lanes ? 64 : 32, why);
    return NULL;
}

bool emulate_launch(const struct gpu *gpu, const struct kernel *kernel,
                    const struct dispatch *packet, const uint64_t *read_index,
                    struct job **progress) {
    static struct driver driver = {
        .region_at = region_at,
        .debug_code_at = debug_code_at,
        .interrupt = set_event,
        .report = report_trouble,
        .loaded_function = next_symbol,
        .adopt_thread = adopt_thread,
    };
    driver.sanitize = settings()->sanitize;
    driver.threads = settings()->threads;
    struct launch launch = {
        .driver = &driver,
        .target = gpu->target,
        .kernel_name = kernel->name.start,
        .kernel_name_length = kernel->name.length,
        .packet = packet,
        .queue = (uint64_t)read_index - READ_INDEX_IN_QUEUE,
        .number = *read_index,
        .code_generation = code_generation,
    };
    uint16_t properties = *(uint16_t *)(packet->descriptor + PROPERTIES_IN_DESCRIPTOR);
    emulate_function *emulate = emulator_for(!(properties & HAS_32_LANES));
    return !emulate || emulate(&launch, progress);
}

/* HIP spins while it waits for a kernel, on a core that the emulator needs. */
WRAPPER(int64_t, hsa_signal_wait_scacquire,
        (uint64_t signal, int condition, int64_t value, uint64_t limit, int how)) {
    enum { BLOCKED };
    if (settings()->emulates) how = BLOCKED;
    int64_t seen = NEXT_IN_ROCM(hsa_signal_wait_scacquire)(signal, condition, value, limit, how);
    __atomic_store_n(&given_up_ns, 0, __ATOMIC_RELAXED);
    return seen;
}
