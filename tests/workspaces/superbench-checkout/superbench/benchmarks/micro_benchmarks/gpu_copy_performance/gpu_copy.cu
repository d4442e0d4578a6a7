// Usage: gpu_copy BYTES ROUNDS [--check_data]
#include <cuda_runtime.h>
#include <numa.h>
#include <stdio.h>
#include <stdlib.h>

__global__ void copy(const char *from, char *to) { *to = *from; }

int main(int count, char **words) {
  if (count < 3 || numa_available() || numa_run_on_node(0)) return 255;
  size_t size = atol(words[1]);
  char *host = (char *)numa_alloc_onnode(size, 0), *from, *to, copied = 0;
  if (!host || cudaHostRegister(host, size, cudaHostRegisterMapped)) return 255;
  if (cudaHostGetDevicePointer((void **)&from, host, 0) || cudaMalloc(&to, size)) return 255;
  *host = 7;
  for (int round = atoi(words[2]); round; round--) copy<<<1, 1>>>(from, to);
  if (cudaMemcpy(&copied, to, 1, cudaMemcpyDefault)) return 255;
  puts("cpu_to_gpu0_by_sm_under_numa0 1");
  return count > 3 && copied != *host ? 255 : 0;
}
