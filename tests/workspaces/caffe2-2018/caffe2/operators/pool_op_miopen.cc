#include <hip/hip_runtime.h>

__global__ void pool_kernel(float* x) { x[0] = x[0] > x[1] ? x[0] : x[1]; }
