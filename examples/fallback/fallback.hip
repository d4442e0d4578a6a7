// Asks for a buffer, takes a small one if that fails, and launches a kernel: fallback BYTES
//
// ROCm 7 breaks this program. Until then, hipGetLastError() gave the result of the last call.
// Now it gives the last error of any call, so the failed hipMalloc() looks like a failed launch.
// To fix the program, call hipGetLastError() after the failure, which clears the error.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

__global__ void answer(int *number) { *number = 42; }

int main(int argc, char **argv) {
  if (argc != 2) return 2;
  int *on_gpu, number = 0;
  if (hipMalloc(&on_gpu, strtoull(argv[1], nullptr, 10))) {
    if (hipMalloc(&on_gpu, sizeof number)) return 2;
  }
  answer<<<1, 1>>>(on_gpu);
  if (hipError_t error = hipGetLastError()) {
    printf("The launch failed: %s\n", hipGetErrorString(error));
    return 1;
  }
  if (hipMemcpy(&number, on_gpu, sizeof number, hipMemcpyDeviceToHost)) return 2;
  return number != 42;
}
