#include <hip/hip_runtime.h>

__global__ void kQuantize(float value, int *code) { *code = value * 127; }

int quantize_on_gpu(float value) {
  int code, *on_gpu;
  if (hipMalloc(&on_gpu, sizeof code)) std::abort();
  kQuantize<<<1, 1>>>(value, on_gpu);
  if (hipMemcpy(&code, on_gpu, sizeof code, hipMemcpyDefault)) std::abort();
  return code;
}
