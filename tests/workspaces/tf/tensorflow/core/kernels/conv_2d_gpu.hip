#include <hip/hip_runtime.h>

__global__ void SwapDimension1And2InTensor3UsingTiles(float *out) { out[threadIdx.x] = 1; }
__global__ void ShuffleInTensor3Simple(float *out) { out[threadIdx.x] = 2; }
__global__ void PadInputCustomKernelNHWC(float *out) { out[threadIdx.x] = 3; }
