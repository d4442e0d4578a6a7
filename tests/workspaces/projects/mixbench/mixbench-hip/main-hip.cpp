#include <common.h>
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

#include "version_info.h"

static void check(hipError_t status) {
  if (status == hipSuccess) return;
  std::fprintf(stderr, "Hip error: %s\n", hipGetErrorString(status));
  std::exit(EXIT_FAILURE);
}

__global__ void mix(double *values, int operations) {
  double &value = values[blockIdx.x * blockDim.x + threadIdx.x];
  while (operations--) value = value * value + 0.25;
}

int main() {
  std::printf("mixbench-hip (%s)\n", VERSION_INFO);
  double *values;
  check(hipMalloc(&values, VECTOR_SIZE * sizeof(double)));
  check(hipMemset(values, 0, VECTOR_SIZE * sizeof(double)));
  for (int operations = 0; operations <= MOST_OPERATIONS; operations += 16) {
    mix<<<VECTOR_SIZE / 256, 256>>>(values, operations);
    check(hipDeviceSynchronize());
    std::printf("%4d operations\n", operations);
  }
}
