// y = 2x + y, on the CPU with the argument "cpu" and otherwise on the GPU.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstring>

__host__ __device__ float saxpy(float x, float y) { return 2 * x + y; }
__global__ void kernel(float* y) { *y = saxpy(3, *y); }

int main(int argc, char** argv) {
  float y = 1;
  if (argc > 1 && !std::strcmp(argv[1], "cpu")) {
    y = saxpy(3, y);
  } else {
    float* on_gpu;
    if (hipMalloc(&on_gpu, sizeof y) || hipMemcpy(on_gpu, &y, sizeof y, hipMemcpyDefault)) return 1;
    kernel<<<1, 1>>>(on_gpu);
    if (hipGetLastError() || hipMemcpy(&y, on_gpu, sizeof y, hipMemcpyDefault)) return 1;
  }
  std::printf("y = %g\n", y);
}
