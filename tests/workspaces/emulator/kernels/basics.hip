// What most programs need: reductions, calls and scratch memory, maths, printf and malloc.
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "../checking.h"

namespace basics {

__global__ void count_lanes(int *lanes) { *lanes = __popcll(__ballot(true)); }

void check_wave_size() {
#ifdef WAVE64
    const int expected = 64;
#else
    const int expected = gpu_is("gfx9") ? 64 : 32;
#endif
    OnGpu<int> lanes(1);
    count_lanes<<<1, 64>>>(lanes.data);
    check("basics/wave size", lanes.read()[0] == expected);
}

__global__ void saxpy(int count, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < count) y[i] = fmaf(a, x[i], y[i]);
}

void check_saxpy() {
    const int count = 100003;
    const auto x = tabulate(count, [](int i) { return i / 7.f; });
    const auto y = tabulate(count, [](int i) { return 3.f - i; });
    OnGpu<float> gpu_x(x), gpu_y(y);
    saxpy<<<count / 256 + 1, 256>>>(count, 2.5f, gpu_x.data, gpu_y.data);
    const auto expected = tabulate(count, [&](int i) { return fmaf(2.5f, x[i], y[i]); });
    check("basics/saxpy", gpu_y.read() == expected);
}

struct Totals {
    unsigned long long sum;
    int largest;
    float half_the_workgroups;
};

// Lanes combine by shuffles, waves through shared memory, and workgroups by atomics.
__global__ void reduce(int count, const int *values, Totals *totals) {
    __shared__ int wave_sums[32], largest;
#ifdef __GFX11__
    const int lanes = 32;  // Even in a wave of 64, its shuffles stay within each half.
#else
    const int lanes = __builtin_amdgcn_wavefrontsize();
#endif
    if (threadIdx.x == 0) largest = 0;
    __syncthreads();
    int sum = 0;
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x) {
        sum += values[i];
        atomicMax(&largest, values[i]);
    }
    for (int step = lanes / 2; step; step /= 2) sum += __shfl_down(sum, step, lanes);
    if (threadIdx.x % lanes == 0) wave_sums[threadIdx.x / lanes] = sum;
    __syncthreads();
    if (threadIdx.x) return;
    for (unsigned wave = 1; wave < blockDim.x / lanes; wave++) sum += wave_sums[wave];
    atomicAdd(&totals->sum, sum);
    atomicMax(&totals->largest, largest);
    atomicAdd(&totals->half_the_workgroups, 0.5f);
}

void check_reduction() {
    const int count = 100003, workgroups = 20;
    const auto values = tabulate(count, [](int i) { return i * 31 % 1009; });
    OnGpu<int> gpu_values(values);
    OnGpu<Totals> gpu_totals(1);
    reduce<<<workgroups, 512>>>(count, gpu_values.data, gpu_totals.data);
    const Totals totals = gpu_totals.read()[0];
    check("basics/sum", totals.sum == std::accumulate(values.begin(), values.end(), 0ull));
    check("basics/maximum", totals.largest == *std::max_element(values.begin(), values.end()));
    check("basics/float atomics", totals.half_the_workgroups == workgroups * 0.5f);
}

// Recursion, and an array with a computed index, need calls and scratch memory.
enum { FRAME = 40 };

__host__ __device__ __noinline__ int descend(int depth, const int *above) {
    int here[FRAME];
    for (int i = 0; i < FRAME; i++) here[i] = above[(i * 7 + depth) % FRAME] + i;
    return depth ? descend(depth - 1, here) ^ here[depth * 3] : here[above[3] % FRAME];
}

__host__ __device__ int start_descent(int seed) {
    int top[FRAME];
    for (int i = 0; i < FRAME; i++) top[i] = seed * i;
    return descend(seed % 4, top);
}

__global__ void recurse(int *out) { out[threadIdx.x] = start_descent(threadIdx.x); }

void check_recursion() {
    OnGpu<int> out(100);
    recurse<<<1, out.count>>>(out.data);
    check("basics/recursion", out.read() == tabulate(out.count, start_descent));
}

template <class T> __host__ __device__ T formula(T x) {
    return std::exp(x / 9) + std::log(x + 1) * std::sin(x) + std::sqrt(x) / (x + 3) +
           std::pow(x, T(0.3)) + std::atan(x);
}

template <class T> __global__ void apply_formula(T *x) { x[threadIdx.x] = formula(x[threadIdx.x]); }

template <class T> void check_maths(const char *name, T tolerance) {
    const auto x = tabulate(1000, [](int i) { return i / T(17); });
    OnGpu<T> gpu_x(x);
    apply_formula<<<1, x.size()>>>(gpu_x.data);
    const auto got = gpu_x.read();
    auto is_near = [&](T in, T out) { return std::abs(out - formula(in)) <= tolerance * out; };
    check(name, std::equal(x.begin(), x.end(), got.begin(), is_near));
}

__global__ void speak() {
    if (threadIdx.x == 5) printf("lane %d says %.1f", int(threadIdx.x), threadIdx.x / 2.0);
}

void check_printf() {
    FILE *heard = tmpfile();
    const int terminal = dup(STDOUT_FILENO);
    dup2(fileno(heard), STDOUT_FILENO);
    speak<<<1, 64>>>();
    MUST(hipDeviceSynchronize());
    fflush(stdout);
    dup2(terminal, STDOUT_FILENO);
    char text[100] = "";
    rewind(heard);
    const bool spoke = fgets(text, sizeof text, heard);
    check("basics/printf", spoke && text == std::string("lane 5 says 2.5"));
}

__global__ void use_heap(int *out) {
    volatile int *mine = static_cast<int *>(malloc(64));
    mine[3] = threadIdx.x;
    __syncthreads();  // Two lanes with one block would now overwrite each other.
    out[threadIdx.x] = mine[3];
    free(const_cast<int *>(mine));
}

void check_malloc() {
    OnGpu<int> out(100);
    use_heap<<<1, out.count>>>(out.data);
    check("basics/malloc", out.read() == tabulate(out.count, [](int i) { return i; }));
}

void run() {
    check_wave_size();
    check_saxpy();
    check_reduction();
    check_recursion();
    check_maths("basics/float maths", 1e-6f);
    check_maths("basics/double maths", 2e-15);
    check_printf();
    check_malloc();
}

}  // namespace basics
