// Launches the kernel that a word names. Returns 0 if all seems well to the program.
#include <hip/hip_runtime.h>

#include <cstdio>
#include <string>

constexpr int kCount = 64;
constexpr int kFactor = 3;

__global__ void triple(int *numbers) { numbers[threadIdx.x] = kFactor * threadIdx.x; }
__global__ void traced(int *) { asm volatile("s_ttracedata"); }
__global__ void one_too_far(int *numbers) { numbers[threadIdx.x + 1] = 1; }

extern "C" int try_kernel(const char *given) {
  const std::string word = given;
  int *numbers, last = 0;
  if (word == "nothing") return 0;
  if (hipMalloc(&numbers, kCount * sizeof(int))) return 2;
  if (word == "lacking") traced<<<1, kCount>>>(numbers);
  else if (word == "overrun") one_too_far<<<1, kCount>>>(numbers);
  else if (word == "fault") triple<<<1, kCount>>>(nullptr);
  else triple<<<1, kCount>>>(numbers);
  if (hipMemcpy(&last, numbers + kCount - 1, sizeof last, hipMemcpyDeviceToHost)) return 2;
  std::printf("last = %d\n", last);
  if (word == "wrong" || (word == "only-hip-6" && HIP_VERSION_MAJOR != 6)) return last != 0;
  return word == "lacking" || word == "overrun" ? 0 : last != 3 * (kCount - 1);
}
