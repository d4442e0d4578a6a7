#include <common.h>
#include <cuda_runtime.h>

__global__ void mix() {}

int main() {
  mix<<<VECTOR_SIZE / 256, 256>>>();
  return cudaDeviceSynchronize();
}
