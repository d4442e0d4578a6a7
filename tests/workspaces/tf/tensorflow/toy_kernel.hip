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
