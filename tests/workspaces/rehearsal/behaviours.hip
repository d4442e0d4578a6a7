// Usage: behaviours WORD... Each word is something that a rehearsed program may do.
#include <fcntl.h>
#include <hip/hip_runtime.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

__global__ void answer(int* value) { *value = 42; }

int main(int count, char** words) {
  int result = 0, *value = nullptr;
  for (int i = 1; i < count; ++i) {
    std::string word = words[i];
    if (word == "list") {
      int gpus = 0;
      (void)hipGetDeviceCount(&gpus);
      for (int gpu = 0; gpu < gpus; ++gpu) {
        hipDeviceProp_t properties;
        (void)hipGetDeviceProperties(&properties, gpu);
        std::printf("found %s\n", properties.gcnArchName);
      }
    } else if (word == "copy" || word == "launch") {
      (void)hipMalloc(&value, sizeof result);
      (void)hipMemset(value, 0, sizeof result);
      if (word == "launch") answer<<<1, 1>>>(value);
      (void)hipMemcpy(&result, value, sizeof result, hipMemcpyDefault);
    } else if (word == "load") {  // It ignores the error.
      hipModule_t module;
      (void)hipModuleLoad(&module, words[++i]);
    } else if (word == "ask") {  // No driver knows this request.
      int ignored = 0;
      ioctl(open("/dev/kfd", O_RDWR), _IOWR('K', 0x7f, int), &ignored);
    } else if (word == "fail") {
      return 1;
    } else if (result != 42) {
      if (word == "exit") return 1;
      if (word == "abort") std::abort();
      if (word == "fault") std::raise(SIGSEGV);
      while (word == "wait") sleep(1);
    }
  }
}
