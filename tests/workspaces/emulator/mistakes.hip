// Usage: mistakes KERNEL
// Runs a kernel with a mistake, of which a card would hide many. Each is meant to leave 64 in
// out[0], and `out` has 63 elements. A comment with the kernel's name marks the line to report.
#include <unistd.h>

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

// The second store puts back the value that the cell had, and still races with the first.
__global__ void two_writers(int *out) {
    volatile __shared__ int cell;
    if (threadIdx.x == 0) cell = 64;
    __syncthreads();
    cell = threadIdx.x < 64 ? 7 : 64;  // two_writers
    __syncthreads();
    *out = cell;
}

// These two are right. All waves set a flag, and a copy of a structure reads its padding.
__global__ void common_flag(int *out) {
    volatile __shared__ int flag;
    if (threadIdx.x == 0) flag = 0;
    __syncthreads();
    flag = 64;
    __syncthreads();
    *out = flag;
}

__global__ void padded_copy(int *out) {
    struct alignas(16) Pair {
        double key;
        int value;
    };
    __shared__ Pair pairs[128];
    pairs[threadIdx.x].key = 1;
    pairs[threadIdx.x].value = 64;
    __syncthreads();
    pairs[threadIdx.x + 64] = pairs[63 - threadIdx.x];
    __syncthreads();
    *out = pairs[127 - threadIdx.x].key * pairs[127 - threadIdx.x].value;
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
        {"two_writers", two_writers, 1, 128},
        {"common_flag", common_flag, 1, 128},
        {"padded_copy", padded_copy},
        {"wave_of_32", wave_of_32},
        {"wave_of_64", wave_of_64},
        {"asserts", asserts},
        {"wild_pointer", wild_pointer, 4},
        {"unknown_instruction", unknown_instruction},
    };
    if (count == 2 && words[1] == std::string("past_pooled_memory")) {
        int *pooled;
        MUST(hipMallocAsync(&pooled, CELLS * sizeof(int), nullptr));
        write_past_the_end<<<1, 64>>>(pooled);
        return hipDeviceSynchronize();
    }
    if (count == 2 && words[1] == std::string("poll_for_unknown_instruction")) {
        int *flag;
        MUST(hipHostMalloc(&flag, sizeof *flag, hipHostMallocCoherent));
        *flag = 0;
        unknown_instruction<<<1, 1>>>(flag);
        while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE)) usleep(1000);
        return 0;
    }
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
