// Each stub_ kernel traps instead of working, and each sound_ kernel may work.
#include <hip/hip_runtime.h>

#include <cassert>
#include <cstdio>

#define KERNEL extern "C" __global__ void

// As NO_DEVICE_CODE in ggml's ggml-cuda/common.cuh.
__device__ __attribute__((noinline)) static void refuse(const char *name) {
  printf("%s has no code for this GPU\n", name);
  abort();
  __builtin_unreachable();
}

KERNEL stub_asserts() { assert(false); }
KERNEL stub_traps() { __builtin_trap(); }
KERNEL stub_aborts() { abort(); }
KERNEL stub_refuses() { refuse(__func__); }
KERNEL stub_explains() {
  if (threadIdx.x == 0) printf("not here\n");
  __builtin_trap();
}
#ifdef __OPTIMIZE__  // Otherwise its variables are in memory, and that looks like work.
KERNEL stub_within_bounds(float *x, int n) {
  if (blockIdx.x * blockDim.x + threadIdx.x >= n) return;
  __builtin_trap();
}
#endif

KERNEL sound_empty() {}
KERNEL sound_prints(int n) { printf("%d\n", n); }
KERNEL sound_only_checks(float *x) { assert(x[threadIdx.x] > 0); }
KERNEL sound_checks_a_flag(const int *flag) { assert(*flag == 0); }
__device__ int count;
KERNEL sound_checks_a_variable() { assert(count == 0); }
KERNEL sound_checks_a_sum(const float *x, int n) {
  float sum = 0;
  for (int i = 0; i < n; i++) sum += x[i];
  assert(sum < 1);
}
KERNEL sound_checks_lanes(float *x) {
  if (x[threadIdx.x] > 2) __builtin_trap();
  x[threadIdx.x] = 1;
}
KERNEL sound_refuses_some(float *x, int n) {
  if (n > 3) refuse(__func__);
  x[threadIdx.x] = 1;
}

int main() {}
