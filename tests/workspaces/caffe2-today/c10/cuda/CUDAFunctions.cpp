#include <cuda_runtime.h>

const char* name_of_success() { return cudaGetErrorName(cudaSuccess); }
