// Usage: mistakes KERNEL
// Runs a kernel with a mistake, of which a card would hide many. Each is meant to leave 64 in
// out[0], and `out` has 63 elements. A comment with the kernel's name marks the line to report.
#include <cassert>

#include "checking.h"

enum { CELLS = 63 };

__global__ void write_past_the_end(int *out) {
    out[threadIdx.x] = 64;  // write_past_the_end
}

__global__ void read_past_the_end(int *out) {
    const int seen = out[threadIdx.x];  // read_past_the_end
    if (__syncthreads_or(seen) >= 0 && threadIdx.x == 0) *out = 64;
}

__global__ void write_past_shared(int *out) {
    extern __shared__ int cells[];
    cells[threadIdx.x] = 64;  // write_past_shared
    __syncthreads();
    if (threadIdx.x == 0) *out = cells[1];
}

__global__ void read_past_shared(int *out) {
    extern __shared__ int cells[];
    if (threadIdx.x < CELLS) cells[threadIdx.x] = 64;
    __syncthreads();
    const int seen = cells[threadIdx.x];  // read_past_shared
    out[threadIdx.x == 0 ? 0 : 1] = seen;
}

__global__ void unset_shared(int *out) {
    extern __shared__ int cells[];
    if (threadIdx.x == 0) cells[0] = 64;
    __syncthreads();
    out[threadIdx.x % 2] = cells[threadIdx.x % 2];  // unset_shared
}

__global__ void unset_shared_sum(int *out) {
    __shared__ int sum;
    __atomic_fetch_add(&sum, 1, __ATOMIC_RELAXED);  // unset_shared_sum
    __syncthreads();
    *out = sum;
}

// Either line of a race may be the one to report.
__global__ void no_barrier(int *out) {
    volatile __shared__ int cells[128];
    cells[threadIdx.x] = threadIdx.x;        // no_barrier
    if (threadIdx.x == 0) *out = cells[64];  // no_barrier
}

// The votes of lanes 32 to 63 do not fit in 32 bits.
__global__ void wave_of_32(int *out) {
    const unsigned voters = __ballot(threadIdx.x >= 32);
    if (threadIdx.x == 32) *out = 2 * __popc(voters);
}

// A sum over 64 threads, as if they were all in one wave. The last 32 of them have a 2 each.
__global__ void wave_of_64(int *out) {
    int sum = threadIdx.x / 32 * 2;
    for (int step = 32; step; step /= 2) sum += __shfl_down(sum, step);
    if (threadIdx.x == 0) *out = sum;
}

__global__ void asserts(int *) { assert(threadIdx.x != 7); }

__global__ void wild_pointer(int *out) {
    if (blockIdx.x == 2) out[1l << 40] = 64;  // wild_pointer
}

// This is no mistake of the program's. The emulator has no thread trace to write to.
__global__ void unknown_instruction(int *out) {
    asm volatile("s_ttracedata");
    *out = 64;
}

struct Launch {
    std::string name;
    void (*kernel)(int *);
    int workgroups = 1, threads = 64;
};

int main(int count, char **words) {
    const Launch launches[] = {
        {"write_past_the_end", write_past_the_end},
        {"read_past_the_end", read_past_the_end},
        {"write_past_shared", write_past_shared},
        {"read_past_shared", read_past_shared},
        {"unset_shared", unset_shared},
        {"unset_shared_sum", unset_shared_sum},
        {"no_barrier", no_barrier, 1, 128},
        {"wave_of_32", wave_of_32},
        {"wave_of_64", wave_of_64},
        {"asserts", asserts},
        {"wild_pointer", wild_pointer, 4},
        {"unknown_instruction", unknown_instruction},
    };
    for (const auto &[name, kernel, workgroups, threads] : launches) {
        if (count != 2 || name != words[1]) continue;
        OnGpu<int> out(CELLS);
        kernel<<<workgroups, threads, CELLS * sizeof(int)>>>(out.data);
        check(name, out.read()[0] == 64);
        return wrong_checks != 0;
    }
    fprintf(stderr, "usage: mistakes KERNEL\n");
    return 2;
}
