#include <hip/hip_runtime.h>

__global__ void scale(float* values) { values[threadIdx.x] *= 2; }

extern "C" int devices(void) {
  int count = 0;
  return hipGetDeviceCount(&count) == hipSuccess ? count : 0;
}
