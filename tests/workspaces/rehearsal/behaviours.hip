// Usage: behaviours WORD... Each word is something that a rehearsed program may do.
#include <dlfcn.h>
#include <fcntl.h>
#include <hip/hip_runtime.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>

__global__ void answer(int* value) { *value = 42; }

__global__ void greedy() {}

const char* runtime_file() {
  Dl_info found;
  dladdr(dlsym(RTLD_NEXT, "hipInit"), &found);
  return found.dli_fname;
}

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
    } else if (word == "other") {
      greedy<<<1, 1>>>();
    } else if (word == "greedy") {  // No GPU has that much shared memory. It ignores the error.
      greedy<<<1, 1, 1 << 20>>>();
    } else if (word == "greedy-by-name") {  // As Triton and ctypes find the runtime's functions.
      void* runtime = dlopen(runtime_file(), RTLD_NOW);
      auto launch = (hipError_t(*)(void*, dim3, dim3, void**, size_t, void*))dlsym(runtime, "hipLaunchKernel");
      (void)launch((void*)greedy, dim3(1), dim3(4096), nullptr, 0, nullptr);
    } else if (word == "second-runtime") {  // A copy of the runtime is given the first one's kernel.
      std::filesystem::copy_file(runtime_file(), "/tmp/libamdhip64.so");
      void* runtime = dlopen("/tmp/libamdhip64.so", RTLD_NOW | RTLD_DEEPBIND);
      auto launch = (decltype(&hipModuleLaunchKernel))dlsym(runtime, "hipModuleLaunchKernel");
      (void)launch(nullptr, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr);
    } else if (word == "cache") {  // As CuPy looks for a kernel, and then compiles and stores it.
      if (access("/tmp/0123.hsaco", F_OK)) {
        std::fclose(std::fopen("/tmp/unfinished", "w"));
        std::rename("/tmp/unfinished", "/tmp/0123.hsaco");
      }
    } else if (word == "death-test") {
      if (!fork()) std::abort();
      wait(nullptr);
    } else if (word == "say") {
      std::puts(words[++i]);
      std::fflush(stdout);
    } else if (word == "signal") {
      std::raise(std::atoi(words[++i]));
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
