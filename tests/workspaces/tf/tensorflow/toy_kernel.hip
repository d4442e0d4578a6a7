#include <hip/hip_runtime.h>

__global__ void Answer(int *out, bool is_traced) {
  if (is_traced) asm volatile("s_ttracedata");  // No emulated GPU has this instruction.
  *out = 42;
}

extern "C" int gpu_gives_the_answer(int is_traced) {
  int *on_gpu, answer = 0;
  if (hipMalloc(&on_gpu, sizeof answer)) return 0;
  Answer<<<1, 1>>>(on_gpu, is_traced);
  return !hipMemcpy(&answer, on_gpu, sizeof answer, hipMemcpyDeviceToHost) && answer == 42;
}

__global__ void Sum(int *out, int count) {
  if (threadIdx.x < count) atomicAdd(out, threadIdx.x + 1);
}

extern "C" int gpu_adds_up_to(int count) {
  int *on_gpu, sum = 0;
  if (hipMalloc(&on_gpu, sizeof sum)) return 0;
  if (hipMemcpy(on_gpu, &sum, sizeof sum, hipMemcpyHostToDevice)) return 0;
  Sum<<<1, 128>>>(on_gpu, count);
  return hipMemcpy(&sum, on_gpu, sizeof sum, hipMemcpyDeviceToHost) ? 0 : sum;
}
