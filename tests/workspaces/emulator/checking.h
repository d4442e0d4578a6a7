// What the programs share: arrays on the GPU, repeatable random bits, and a line for each check.
#pragma once
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <vector>

#define MUST(call) must(call, #call)

inline void must(hipError_t error, const char *call) {
    if (error == hipSuccess) return;
    fprintf(stderr, "%s: %s\n", call, hipGetErrorName(error));
    exit(2);
}

inline int wrong_checks;

inline void check(const std::string &name, bool right) {
    printf("%s: %s\n", name.c_str(), right ? "right" : "WRONG");
    fflush(stdout);
    wrong_checks += !right;
}

template <class T> struct OnGpu {
    const size_t count;
    T *data;

    explicit OnGpu(const std::vector<T> &values) : count(values.size()) {
        MUST(hipMalloc(&data, count * sizeof(T)));
        MUST(hipMemcpy(data, values.data(), count * sizeof(T), hipMemcpyHostToDevice));
    }
    explicit OnGpu(size_t zeros) : OnGpu(std::vector<T>(zeros)) {}
    OnGpu(const OnGpu &) = delete;
    ~OnGpu() { MUST(hipFree(data)); }

    // Waits for all streams first.
    std::vector<T> read() const {
        std::vector<T> values(count);
        MUST(hipGetLastError());
        MUST(hipDeviceSynchronize());
        MUST(hipMemcpy(values.data(), data, count * sizeof(T), hipMemcpyDeviceToHost));
        return values;
    }
};

template <class Function> auto tabulate(int count, Function function) {
    std::vector<decltype(function(0))> values(count);
    for (int i = 0; i < count; i++) values[i] = function(i);
    return values;
}

// Marsaglia's xorshift. <random> would be compiled again for each target, which takes long.
inline uint64_t random_bits() {
    static uint64_t state = 0x9e3779b97f4a7c15;
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    return state;
}

// A whole number from -limit to limit.
inline int random_within(int limit) { return int(random_bits() % (2 * limit + 1)) - limit; }

inline hipDeviceProp_t gpu_properties() {
    hipDeviceProp_t properties;
    MUST(hipGetDeviceProperties(&properties, 0));
    return properties;
}

// Whether the GPU's target starts with `prefix`.
inline bool gpu_is(const char *prefix) {
    return std::string(gpu_properties().gcnArchName).rfind(prefix, 0) == 0;
}
