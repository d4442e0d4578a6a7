#include "ggml.h"

#include <cstdio>

bool ggml_cuda_scale(float *value, float factor);

float ggml_scale(float value, float factor) {
#ifdef GGML_USE_CUDA
  if (ggml_cuda_scale(&value, factor)) return value;
#endif
  std::fputs("no GPU found\n", stderr);
  return value * factor;
}
