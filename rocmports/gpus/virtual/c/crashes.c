/* Logs a process that dies of a fault or aborts, with its backtrace. */
#include "virtual_gpu.h"

#include <dlfcn.h>

static const int crash_signals[] = {SIGSEGV, SIGABRT, SIGBUS, SIGILL, SIGFPE};

/* The unwinder is libgcc's, which every program that uses ROCm has loaded. glibc's backtrace()
   would allocate memory, and a crash may have left the heap locked. */
struct stack {
    uintptr_t (*address_of)(void *frame);
    int (*describe)(const void *address, Dl_info *);
    const char *first; /* Where the crash was. The frames before it are the handler's. */
    int frames;
};
enum { MAX_FRAMES = 100, GO_ON = 0, STOP = 5 };

/* A frame is named by its exported function, or else by its offset, which addr2line takes. */
static int record_frame(void *frame, void *data) {
    struct stack *stack = data;
    const char *address = (char *)stack->address_of(frame), *file = file_holding(address);
    if (!strcmp(file, "/proc/self/exe")) file = program_invocation_short_name;
    char offset[32] = "";
    Dl_info found = {0};
    if (stack->describe && stack->describe(address, &found))
        snprintf(offset, sizeof offset, "+0x%lx", address - (char *)found.dli_fbase);
    if (address == stack->first) stack->first = NULL;
    if (address && !stack->first && file != file_holding(crash_signals))
        record_of(getpid(), "frame", file, found.dli_sname ?: offset);
    return ++stack->frames < MAX_FRAMES ? GO_ON : STOP;
}

static void record_stack(const char *first) {
    int (*unwind)(int (*)(void *, void *), void *) = next_symbol("_Unwind_Backtrace");
    struct stack stack = {next_symbol("_Unwind_GetIP"), next_symbol("dladdr"), first, 0};
    if (unwind && stack.address_of) unwind(record_frame, &stack);
}

static void record_crash(int number, const char *place) {
    static pid_t recorded; /* abort() goes on to raise its signal. */
    char text[16];
    if (recorded == getpid()) return;
    recorded = getpid();
    snprintf(text, sizeof text, "%d", number);
    if (acting_as_gpu) {
        record("fault", "the virtual GPU itself died of signal %d", number);
    } else {
        record_of(getpid(), "crash", text, program_invocation_short_name);
        record_test();
        record_interrupted_load();
        finish_log();
        record_stack(place);
    }
}

static void on_crash(int number, siginfo_t *fault, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    /* After a call through a bad pointer there is no code to unwind, so start at the caller. */
    if (number == SIGSEGV && (greg_t)fault->si_addr == registers[REG_RIP]) {
        registers[REG_RIP] = *(greg_t *)registers[REG_RSP] - 1;
        registers[REG_RSP] += sizeof(greg_t);
    }
    record_crash(number, (char *)registers[REG_RIP]);
    signal(number, SIG_DFL);
    raise(number);
}

/* rocBLAS removes every handler before it aborts. */
WRAPPER(void, abort, (void)) {
    record_crash(SIGABRT, NULL);
    NEXT(abort)();
}

/* A handler that the program sets later takes the place of this one. Most put the old one back
   before they raise the signal again, and the crash is then logged all the same. */
__attribute__((constructor)) static void watch_for_crashes(void) {
    static char
        room[128 << 10]; /* For the handler, after the main thread's stack has overflowed. */
    stack_t earlier, own = {.ss_sp = room, .ss_size = sizeof room};
    if (!sigaltstack(NULL, &earlier) && earlier.ss_flags & SS_DISABLE) sigaltstack(&own, NULL);
    for (size_t i = 0; i < COUNT(crash_signals); i++) {
        struct sigaction before,
            logging = {.sa_sigaction = on_crash, .sa_flags = SA_SIGINFO | SA_ONSTACK};
        if (!sigaction(crash_signals[i], NULL, &before) && before.sa_handler == SIG_DFL)
            sigaction(crash_signals[i], &logging, NULL);
    }
}
