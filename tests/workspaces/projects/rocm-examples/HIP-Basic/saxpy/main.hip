#include "example_utils.hpp"

__global__ void saxpy(float a, float *y, unsigned size) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < size) y[i] = a * i + 1;
}

int main() {
  const unsigned size = 1000000;
  float *y, last;
  HIP_CHECK(hipMalloc(&y, size * sizeof(float)));
  saxpy<<<(size + 255) / 256, 256>>>(2, y, size);
  HIP_CHECK(hipGetLastError());
  HIP_CHECK(hipMemcpy(&last, y + size - 1, sizeof last, hipMemcpyDeviceToHost));
  std::printf("The last element is %.0f\n", last);
}
