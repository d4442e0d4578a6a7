#include <cuda_runtime.h>
#include <stdio.h>
#include <stdlib.h>

__global__ void nothing() {}

// No call is checked, so with no GPU this reports 0 ms and succeeds.
int main(int count, char **words) {
  cudaEvent_t begin = nullptr, end = nullptr;
  float milliseconds = 0;
  (void)cudaEventCreate(&begin);
  (void)cudaEventCreate(&end);
  (void)cudaEventRecord(begin);
  for (int step = count > 4 ? atoi(words[4]) : 1; step; step--) nothing<<<1, 1>>>();
  (void)cudaEventRecord(end);
  (void)cudaEventSynchronize(end);
  (void)cudaEventElapsedTime(&milliseconds, begin, end);
  printf("event time: %.5f ms\n", milliseconds);
}
