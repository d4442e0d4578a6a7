/* Logs the code that HIP was asked for and could not load, and the launches that it refused, since
   many programs ignore the error. */
#include "virtual_gpu.h"

enum { HIP_NOT_INITIALIZED = 3 };
struct dimensions {
    uint32_t x, y, z;
};

/* What this thread is asking HIP to load: a file, or else the code at an address. */
static PER_THREAD struct load {
    const char *file;
    const void *address;
} current_load;

static const char *load_error_name(int error) {
    switch (error) {
    case 98: return "hipErrorInvalidDeviceFunction";
    case 200: return "hipErrorInvalidImage";
    case 209: return "hipErrorNoBinaryForGpu";
    case 218: return "hipErrorInvalidKernelFile";
    case 300: return "hipErrorInvalidSource";
    case 301: return "hipErrorFileNotFound";
    case 302: return "hipErrorSharedObjectSymbolNotFound";
    case 303: return "hipErrorSharedObjectInitFailed";
    default: return NULL;
    }
}

static void record_failure(struct load load, const char *reason) {
    char room[PATH_MAX];
    const char *file = load.file ? load.file : file_holding(load.address);
    if (!load.file && real_path(AT_FDCWD, file, room)) file = room;
    struct text fields[] = {TEXT(file), TEXT(reason)};
    record_fields(load.file ? "module-failed" : "code-failed", fields, COUNT(fields));
}

static int checked(const void *address, int error) {
    const char *reason = load_error_name(error);
    if (reason) record_failure((struct load){.address = address}, reason);
    return error;
}

bool in_hip_load(void) { return current_load.file || current_load.address; }

void record_interrupted_load(void) {
    if (in_hip_load()) record_failure(current_load, "the runtime crashed");
}

#define LOAD(name, code, parameters, ...)            \
    WRAPPER(int, name, parameters) {                 \
        if (!ROCM(name)) return HIP_NOT_INITIALIZED; \
        current_load.address = code;                 \
        int error = NEXT_IN_ROCM(name)(__VA_ARGS__); \
        current_load.address = NULL;                 \
        return checked(code, error);                 \
    }
LOAD(hipFuncGetAttributes, kernel, (void *attributes, const void *kernel), attributes, kernel)
LOAD(hipGetSymbolAddress, symbol, (void **address, const void *symbol), address, symbol)

/* Successes are logged too: Tensile tries a file's variants in turn, until one loads. */
static int finish_module(int error) {
    if (current_load.file && !error) record("module", "%s", current_load.file);
    if (load_error_name(error)) record_failure(current_load, load_error_name(error));
    current_load = (struct load){0};
    last_code_file[0] = 0;
    return error;
}

/* Tensile may read a file itself, and hand HIP the bytes; they then go by that file's name. */
static struct load load_of_bytes(const void *image) {
    return (struct load){*last_code_file ? last_code_file : NULL, image};
}

#define LOAD_MODULE(name, load, parameters, ...)               \
    WRAPPER(int, name, parameters) {                           \
        if (!ROCM(name)) return HIP_NOT_INITIALIZED;           \
        current_load = load;                                   \
        return finish_module(NEXT_IN_ROCM(name)(__VA_ARGS__)); \
    }
LOAD_MODULE(hipModuleLoad, (struct load){.file = file}, (void **module, const char *file), module,
            file)
LOAD_MODULE(hipModuleLoadData, load_of_bytes(image), (void **module, const void *image), module,
            image)
LOAD_MODULE(hipModuleLoadDataEx, load_of_bytes(image),
            (void **module, const void *image, unsigned count, void *options, void *values), module,
            image, count, options, values)

/* HIP loads a kernel's code at its first launch, and 7.2 crashes there if it has none for the GPU.
   Asking about the kernel first makes the same load, and gets an error instead. */
static void load_before_launch(const void *kernel) {
    static const void *loaded[1021];
    const void **known = &loaded[(uint64_t)kernel % COUNT(loaded)];
    int (*get_attributes)(void *, const void *) = ROCM(hipFuncGetAttributes);
    uint64_t attributes[64];
    if (*known == kernel || !get_attributes) return;
    current_load.address = *known = kernel;
    checked(kernel, get_attributes(attributes, kernel));
    current_load.address = NULL;
}

/* The runtime's log shows each launch that it refuses. But it names no kernel, and a program may
   turn it off. */
static void record_refusal(const void *kernel, int error) {
    const char *(*name_of_kernel)(const void *, void *) = ROCM(hipKernelNameRefByPtr);
    const char *(*name_of_error)(int) = ROCM(hipGetErrorName);
    if (!error || load_error_name(error) || !name_of_kernel || !name_of_error) return;
    const char *name = (kernel ? name_of_kernel(kernel, NULL) : NULL) ?: "";
    const char *reason = name_of_error(error);
    record_fields("refused", (struct text[]){TEXT(name), TEXT(reason)}, 2);
}

/* The queues are run at once, so that the launch is logged even if the process is killed. */
#define LAUNCH(name, parameters, ...)                \
    WRAPPER(int, name, parameters) {                 \
        if (!ROCM(name)) return HIP_NOT_INITIALIZED; \
        load_before_launch(kernel);                  \
        int error = NEXT_IN_ROCM(name)(__VA_ARGS__); \
        run_queues();                                \
        record_refusal(kernel, error);               \
        return checked(kernel, error);               \
    }
#define LAUNCH_PARAMETERS                                                                  \
    const void *kernel, struct dimensions grid, struct dimensions block, void **arguments, \
        size_t shared_size, void *stream
#define LAUNCH_ARGUMENTS kernel, grid, block, arguments, shared_size, stream
LAUNCH(hipLaunchKernel, (LAUNCH_PARAMETERS), LAUNCH_ARGUMENTS)
LAUNCH(hipLaunchKernel_spt, (LAUNCH_PARAMETERS), LAUNCH_ARGUMENTS)
LAUNCH(hipLaunchCooperativeKernel, (LAUNCH_PARAMETERS), LAUNCH_ARGUMENTS)
LAUNCH(hipLaunchCooperativeKernel_spt, (LAUNCH_PARAMETERS), LAUNCH_ARGUMENTS)
LAUNCH(hipExtLaunchKernel, (LAUNCH_PARAMETERS, void *start, void *stop, int flags),
       LAUNCH_ARGUMENTS, start, stop, flags)

WRAPPER(int, hipModuleLaunchKernel,
        (void *function, unsigned x, unsigned y, unsigned z, unsigned width, unsigned height,
         unsigned depth, unsigned shared_size, void *stream, void **arguments, void **extra)) {
    if (!ROCM(hipModuleLaunchKernel)) return HIP_NOT_INITIALIZED;
    int error = NEXT_IN_ROCM(hipModuleLaunchKernel)(function, x, y, z, width, height, depth,
                                                    shared_size, stream, arguments, extra);
    record_refusal(NULL, error);
    return error;
}
