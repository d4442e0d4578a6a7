/* What the library's files share. virtual_gpu.c says what the library is. */
#pragma once
#ifndef __x86_64__
#error "The virtual GPU needs Linux on x86-64, as ROCm does."
#endif
#define _GNU_SOURCE
#undef _FORTIFY_SOURCE
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "emulation.h"
#include "hsa.h"
#include "kfd.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define SMALLER(a, b) ((a) < (b) ? (a) : (b))
#define PER_THREAD __thread __attribute__((tls_model("initial-exec")))
enum { PAGE = 4096, NS_PER_GPU_TICK = 10 };
/* The offsets at which the runtime is told to map a device. The high bits name a buffer. */
enum { PLAIN_MEMORY_OFFSET = 1 << 20, BUFFER_OFFSET_SHIFT = 32 };

/* Defines a function that programs get in place of another library's. Its name in C differs from
   its symbol, so that it cannot clash with whatever a header declares. */
#define WRAPPER(type, name, parameters)                                                   \
    __attribute__((visibility("default"))) type wrapped_##name parameters __asm__(#name); \
    type wrapped_##name parameters

/* symbols.c. NEXT is the function that a wrapper stands before. */
#define NEXT(name) ((__typeof__(&wrapped_##name))LIBC(name))
#define LIBC(name)                                    \
    ({                                                \
        static void *found;                           \
        found ? found : (found = next_symbol(#name)); \
    })
/* The same for ROCm's libraries, which can be unloaded and come back at another address. */
#define NEXT_IN_ROCM(name) ((__typeof__(&wrapped_##name))ROCM(name))
#define ROCM(name)                            \
    ({                                        \
        static PER_THREAD struct lookup last; \
        current_symbol(#name, &last);         \
    })
struct lookup {
    void *address;
    unsigned unloads;
};
void *next_symbol(const char *name);
void *current_symbol(const char *name, struct lookup *last);
const char *file_holding(const void *address);
void record_libraries(void);

/* log.c */
struct text {
    const char *start;
    size_t length;
};
#define TEXT(string) ((struct text){string, strlen(string)})
void record_fields(const char *kind, const struct text *fields, size_t count);
void record(const char *kind, const char *format, ...) __attribute__((format(printf, 2, 3)));
void record_of(pid_t process, const char *kind, const char *first, const char *second);

/* process.c */
void record_test(void);
void record_gpu_user(void);
void record_launcher(void);
void finish_log(void);

/* machine.c */
enum { MAX_GPUS = 64 };
struct gpu {
    char target[16];
    uint32_t id, pci_device, family, integrated;
    uint64_t vram, vram_used;
    struct stat render_node;
    uint8_t last_machine; /* That of the last kernel that it was given. */
};
struct settings {
    char root[PATH_MAX], log[PATH_MAX];
    char emulators[2][PATH_MAX]; /* For waves of 32 and of 64 lanes. */
    bool emulates;               /* Whether they run the program's kernels too. */
    bool debug, sanitize, logs_inputs;
    int threads;
};
extern struct gpu gpus[MAX_GPUS];
extern int gpu_count;
extern struct stat kfd_node;
const struct settings *settings(void);
void read_machine(void);
struct gpu *gpu_with_id(uint32_t id);
uint64_t now_ns(void);
void sleep_while(uint32_t *word, uint32_t value, uint64_t nanoseconds);
void wake_sleepers(uint32_t *word);
void advance(uint32_t *word);

/* paths.c */
enum place { ELSEWHERE, SYSFS, DEVICE };
struct path {
    const char *given, *actual;
    int at;
    enum place place;
    char room[PATH_MAX];
};
extern PER_THREAD char last_code_file[1024];
void redirect(struct path *path, int at, const char *given, bool follow_links);
bool real_path(int at, const char *given, char room[PATH_MAX]);
void record_file(const struct path *path, bool found, bool opening);
void record_input(int at, const char *given, bool found);
void record_made_file(const char *given);
void separate_hip_log(struct path *path);

/* devices.c */
extern bool driver_opened;
void note_device_opened(int fd);
void forget_driver(void);

/* kfd.c and drm.c. These and the calls that they pass on return 0 or an errno, and ENOTTY for a
   request that the library does not know. */
int kfd_ioctl(unsigned number, void *arguments);
int drm_ioctl(struct gpu *gpu, unsigned number, void *arguments);

/* memory.c */
struct allocation {
    uint64_t start, size;
    uint8_t *host;   /* Where the CPU finds the bytes. */
    struct gpu *gpu; /* Set for video memory, which is counted. */
    bool listed;     /* Whether it can be found by address. */
    int buffer;      /* Its number in buffers.c once it has been exported, or 0. */
};
int allocate_memory(struct kfd_allocate *request);
int free_memory(struct allocation *allocation);
void list_mapping(uint64_t start, uint64_t size);
void unlist_mapping(uint64_t start);
struct allocation allocation_at(uint64_t address);
void *host_address(uint64_t address, uint64_t size);
void forget_memory(void);

/* padding.c */
struct region region_at(uint64_t address);

/* buffers.c */
int export_buffer(struct kfd_export *request);
void release_buffer(uint32_t number, const struct gpu *gpu);
int buffer_ioctl(const struct gpu *gpu, unsigned number, void *arguments);
int buffer_at_offset(uint64_t offset);
void forget_buffers(void);

/* events.c */
int create_event(struct kfd_create_event *request);
int destroy_event(uint32_t id);
int set_event(uint32_t id);
int reset_event(uint32_t id);
int wait_for_events(struct kfd_wait_events *request);
void forget_events(void);

/* queues.c */
extern PER_THREAD bool acting_as_gpu;
int create_queue(struct kfd_create_queue *request);
int destroy_queue(uint32_t id);
void run_queues(void);
void flush_queues(void);
void forget_queues(void);

/* code_object.c */
struct bytes {
    const uint8_t *start;
    uint64_t size;
};
struct kernel {
    struct text name;
    struct bytes metadata;
    uint8_t machine; /* The number by which its ELF header names the target of its code. */
};
bool find_kernel(struct bytes memory, uint64_t descriptor, struct kernel *kernel);
bool argument_sizes(const struct kernel *kernel, char *sizes, size_t room);

/* blits.c. The run_ functions return false for a kernel that the emulator must run. */
bool is_hip_blit(const struct kernel *kernel);
bool run_hip_blit(const struct kernel *kernel, const struct dispatch *packet);
bool run_rocr_blit(const struct dispatch *packet);

/* emulation.c. emulate_launch is the emulator's `emulate`, for the kernel's wave size. */
extern uint32_t code_generation;
bool has_emulator(void);
void end_hopeless_wait(void);
bool emulate_launch(const struct gpu *gpu, const struct kernel *kernel,
                    const struct dispatch *packet, const uint64_t *read_index,
                    struct job **progress);

/* debug_code.c */
void note_loaded_code(struct bytes elf, uint64_t load_address, uint64_t loaded_size);
struct debug_code debug_code_at(uint64_t address);

/* loads.c and load_errors.c */
void record_unseen_load(const struct kernel *kernel);
bool in_hip_load(void);
void record_interrupted_load(void);
