#include <cuda_runtime.h>

__global__ void fill(int* value) { *value = 7; }

// 0 if there is no GPU.
int filled() {
  int *on_gpu, value = 0;
  if (cudaMalloc(&on_gpu, sizeof value) != cudaSuccess) return 0;
  fill<<<1, 1>>>(on_gpu);
  return cudaMemcpy(&value, on_gpu, sizeof value, cudaMemcpyDeviceToHost) ? -1 : value;
}
