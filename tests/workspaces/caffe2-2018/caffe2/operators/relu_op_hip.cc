#include <hip/hip_runtime.h>

__global__ void relu_kernel(float* x) { *x = *x > 0 ? *x : 0; }

float relu(float x) {
  float* shared;
  if (hipHostMalloc(&shared, sizeof x) != hipSuccess) return -1;
  *shared = x;
  relu_kernel<<<1, 1>>>(shared);
  return hipDeviceSynchronize() == hipSuccess ? *shared : -1;
}
