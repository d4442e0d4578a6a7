#include <stdexcept>

#include "Stream.h"
#include "hip/hip_runtime.h"

static const int BLOCK = 1024;

static void check(hipError_t status) {
  if (status != hipSuccess) throw std::runtime_error(hipGetErrorString(status));
}

__global__ void triad_kernel(double *values) { values[blockIdx.x * BLOCK + threadIdx.x] += 3; }

void triad(std::vector<double> &values, int rounds) {
  if (values.size() % BLOCK) throw std::runtime_error("The size must be a multiple of 1024");
  const size_t bytes = values.size() * sizeof(double);
  double *on_gpu;
  check(hipMalloc(&on_gpu, bytes));
  check(hipMemcpy(on_gpu, values.data(), bytes, hipMemcpyHostToDevice));
  while (rounds--) {
    triad_kernel<<<values.size() / BLOCK, BLOCK>>>(on_gpu);
    check(hipDeviceSynchronize());
  }
  check(hipMemcpy(values.data(), on_gpu, bytes, hipMemcpyDeviceToHost));
}
