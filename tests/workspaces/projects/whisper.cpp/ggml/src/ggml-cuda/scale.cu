#include "vendors/hip.h"

static __global__ void scale_f32(float *value, float factor) { *value *= factor; }

bool ggml_cuda_scale(float *value, float factor) {
  float *on_gpu;
  if (cudaMalloc(&on_gpu, sizeof *value)) return false;
  if (cudaMemcpy(on_gpu, value, sizeof *value, cudaMemcpyDefault)) return false;
  scale_f32<<<1, 1>>>(on_gpu, factor);
  return !cudaMemcpy(value, on_gpu, sizeof *value, cudaMemcpyDefault);
}
