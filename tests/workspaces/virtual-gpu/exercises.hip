// Uses one part of HIP, named by the first argument. The status is 0 if all data was right.
#include <hip/hip_runtime.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstring>
#include <string>
#include <thread>
#include <vector>

#define CHECK(condition) \
  if (!(condition)) std::printf("line %d: %s\n", __LINE__, #condition), std::fflush(stdout), _exit(1)
#define TRY(call) \
  if (hipError_t e = (call)) std::printf("%s: %s\n", #call, hipGetErrorName(e)), std::fflush(stdout), _exit(1)

extern "C" __global__ void saxpy(float a, const float* x, float* y) { y[threadIdx.x] += a * x[threadIdx.x]; }
__device__ int table[4];

using Bytes = std::vector<char>;

static char* allocate(size_t size) {
  char* memory;
  TRY(hipMalloc(&memory, size));
  return memory;
}

static void launch(int blocks, hipStream_t stream = nullptr) {
  static float* memory = (float*)allocate(4096);
  saxpy<<<blocks, 64, 0, stream>>>(2, memory, memory);
}

static Bytes numbered(size_t size) {
  Bytes bytes(size);
  for (size_t i = 0; i < size; i++) bytes[i] = i * 7 + i / 251 + size;
  return bytes;
}

static Bytes read(const void* memory, size_t size) {
  Bytes bytes(size);
  TRY(hipMemcpy(bytes.data(), memory, size, hipMemcpyDefault));
  return bytes;
}

static void round_trip(char* x, char* y, size_t size, int value) {
  Bytes in = numbered(size);
  TRY(hipMemcpy(x, in.data(), size, hipMemcpyHostToDevice));
  TRY(hipMemcpy(y, x, size, hipMemcpyDeviceToDevice));
  TRY(hipMemset(y + size / 4, value, size / 2));
  std::memset(in.data() + size / 4, value, size / 2);
  CHECK(read(y, size) == in);
}

static void copies() {
  char *x = allocate(80 << 20), *y = allocate(80 << 20);
  for (size_t size : {1, 7, 4096, 100003, 1 << 20})
    for (int shift : {0, 1, 4})
      for (int value : {0, 0x5a}) round_trip(x + shift, y + 2 * shift, size, value);
  round_trip(x, y + 1, 70 << 20, 0);

  for (size_t width : {13, 64}) {
    Bytes in(128 * 9), out(in.size());
    for (size_t i = 0; i < in.size(); i++) in[i] = i % 128 < width ? i % 101 + width : 0;
    TRY(hipMemcpy2D(x, 256, in.data(), 128, width, 9, hipMemcpyHostToDevice));
    TRY(hipMemcpy2D(y, 512, x, 256, width, 9, hipMemcpyDeviceToDevice));
    TRY(hipMemset2D(y, 512, 3, width, 2));
    for (int row : {0, 1}) std::memset(&in[128 * row], 3, width);
    TRY(hipMemcpy2D(out.data(), 128, y, 512, width, 9, hipMemcpyDeviceToHost));
    CHECK(in == out);
  }

  TRY(hipMemsetD32((hipDeviceptr_t)x, 0x04030201, 1001));
  Bytes words = read(x, 4004);
  for (size_t i = 0; i < words.size(); i++) CHECK(words[i] == char(i % 4 + 1));

  int in[4] = {1, 2, 3, 4}, out[4] = {};
  TRY(hipMemcpyToSymbol(HIP_SYMBOL(table), in, sizeof in));
  TRY(hipMemcpyFromSymbol(out, HIP_SYMBOL(table), sizeof out));
  CHECK(!std::memcmp(in, out, sizeof in));
}

// Clears 16 GiB of video memory, and prints how many KiB of the host's that took.
static void large_clear() {
  char* memory = allocate(16ull << 30);
  TRY(hipMemset(memory + (1 << 30), 1, 1 << 20));
  TRY(hipMemset(memory, 0, 16ull << 30));
  CHECK(read(memory + (1 << 30), 1 << 20) == Bytes(1 << 20));
  void* too_much;
  CHECK(hipMalloc(&too_much, 16ull << 30) == hipErrorOutOfMemory);
  rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  std::printf("%ld\n", usage.ru_maxrss);
}

static void managed() {
  char *x, *y;
  TRY(hipMallocManaged(&x, 1 << 20));
  TRY(hipMallocManaged(&y, 1 << 20));
  round_trip(x, y, 1 << 20, 9);
  x[5] = 42;
  TRY(hipMemAdvise(x, 1 << 20, hipMemAdviseSetReadMostly, 0));
  TRY(hipMemPrefetchAsync(x, 1 << 20, 0));
  saxpy<<<1, 64>>>(2, (float*)x, (float*)y);
  TRY(hipMemcpy(y, x, 16, hipMemcpyDefault));
  TRY(hipDeviceSynchronize());
  CHECK(y[5] == 42);
  TRY(hipFree(x));
}

// Prints 3 if kernels compute, and 1 if they do not.
static void result() {
  float *memory = (float*)allocate(4096), value;
  TRY(hipMemsetD32((hipDeviceptr_t)memory, 0x3f800000, 1024));
  saxpy<<<1, 1>>>(2, memory, memory);
  TRY(hipMemcpy(&value, memory, sizeof value, hipMemcpyDefault));
  std::printf("%g\n", value);
}

static void pools() {
  for (int i = 0; i < 3; i++) {
    char *x, *y;
    TRY(hipMallocAsync((void**)&x, 3 << 20, nullptr));
    TRY(hipMallocAsync((void**)&y, 3 << 20, nullptr));
    round_trip(x, y, 3 << 20, i);
    TRY(hipFreeAsync(x, nullptr));
    TRY(hipFreeAsync(y, nullptr));
    TRY(hipDeviceSynchronize());
  }
}

// Two buffers side by side, as ggml's pool has them. The first keeps its bytes when it is moved.
static void mapped() {
  const size_t size = 2 << 20;
  hipMemAllocationProp properties = {};
  properties.type = hipMemAllocationTypePinned;
  properties.location = {hipMemLocationTypeDevice, 0};
  hipMemAccessDesc access = {properties.location, hipMemAccessFlagsProtReadWrite};
  hipMemGenericAllocationHandle_t buffers[2];
  char* range;
  int supported;
  TRY(hipDeviceGetAttribute(&supported, hipDeviceAttributeVirtualMemoryManagementSupported, 0));
  CHECK(supported);
  TRY(hipMemAddressReserve((void**)&range, 3 * size, 0, nullptr, 0));
  for (int i : {0, 1}) {
    TRY(hipMemCreate(&buffers[i], size, &properties, 0));
    TRY(hipMemMap(range + i * size, size, 0, buffers[i], 0));
    TRY(hipMemSetAccess(range + i * size, size, &access, 1));
  }
  round_trip(range, range + size, size, 0);
  TRY(hipMemUnmap(range, size));
  TRY(hipMemMap(range + 2 * size, size, 0, buffers[0], 0));
  TRY(hipMemSetAccess(range + 2 * size, size, &access, 1));
  CHECK(read(range + 2 * size, size) == numbered(size));
  for (int i : {1, 2}) TRY(hipMemUnmap(range + i * size, size));
  for (auto buffer : buffers) TRY(hipMemRelease(buffer));
  TRY(hipMemAddressFree(range, 3 * size));
}

static void graph() {
  hipStream_t stream;
  hipGraph_t graph;
  hipGraphExec_t runnable;
  char *x = allocate(4096), *y = allocate(4096);
  TRY(hipStreamCreate(&stream));
  launch(1, stream);
  TRY(hipStreamBeginCapture(stream, hipStreamCaptureModeGlobal));
  TRY(hipMemsetAsync(x, 7, 4096, stream));
  launch(2, stream);
  launch(3, stream);
  TRY(hipMemcpyAsync(y, x, 4096, hipMemcpyDeviceToDevice, stream));
  TRY(hipStreamEndCapture(stream, &graph));
  TRY(hipGraphInstantiate(&runnable, graph, nullptr, nullptr, 0));
  for (int i = 0; i < 2; i++) TRY(hipGraphLaunch(runnable, stream));
  TRY(hipStreamSynchronize(stream));
  CHECK(read(y, 4096) == Bytes(4096, 7));
}

static void streams() {
  std::vector<std::thread> threads;
  for (int i = 0; i < 4; i++)
    threads.emplace_back([i] {
      hipStream_t first, second;
      hipEvent_t filled;
      char *x = allocate(4096), *y = allocate(4096);
      bool called = false;
      TRY(hipStreamCreate(&first));
      TRY(hipStreamCreate(&second));
      TRY(hipEventCreate(&filled));
      for (int n = 0; n < 50; n++) launch(1, first);
      TRY(hipMemsetAsync(x, i + 1, 4096, first));
      TRY(hipEventRecord(filled, first));
      TRY(hipStreamWaitEvent(second, filled, 0));
      TRY(hipMemcpyAsync(y, x, 4096, hipMemcpyDeviceToDevice, second));
      TRY(hipStreamAddCallback(second, [](hipStream_t, hipError_t, void* flag) { *(bool*)flag = true; }, &called, 0));
      TRY(hipStreamWriteValue32(second, y, 0x01010101 * (i + 1), 0));
      TRY(hipStreamSynchronize(second));
      CHECK(called && read(y, 4096) == Bytes(4096, i + 1));
    });
  for (auto& thread : threads) thread.join();
}

static void devices() {
  int count = 0;
  TRY(hipGetDeviceCount(&count));
  for (int i = 0; i < count; i++) {
    hipDeviceProp_t properties;
    TRY(hipGetDeviceProperties(&properties, i));
    std::printf("%s\n", properties.gcnArchName);
  }
}

static void peers() {
  char* x = allocate(1 << 20);
  TRY(hipSetDevice(1));
  round_trip(x, allocate(1 << 20), 1 << 20, 3);
  launch(1);
}

// One child starts the runtime for itself, one only ends, and one runs this program afresh.
static void forks(char* program) {
  auto in_child = [](auto work) {
    int status;
    pid_t child = fork();
    if (!child) work(), _exit(0);
    CHECK(waitpid(child, &status, 0) == child && status == 0);
  };
  in_child([] { launch(1); });
  launch(2);
  in_child([] {});
  in_child([=] { execl(program, program, "saxpy", nullptr), _exit(1); });
  round_trip(allocate(4096), allocate(4096), 4096, 1);
  launch(4);
}

// hipModuleLaunchKernel only queues its packets, so these are still to be run as the process ends.
static void unawaited(const std::string& ending) {
  hipFunction_t function;
  hipModule_t module;
  float a = 2, *memory = (float*)allocate(4096);
  void* arguments[] = {&a, &memory, &memory};
  TRY(hipModuleLoad(&module, "saxpy.co"));
  TRY(hipModuleGetFunction(&function, module, "saxpy"));
  TRY(hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr));
  usleep(200000);
  for (int i = 1; i < 20; i++)
    TRY(hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, nullptr, arguments, nullptr));
  if (ending == "_exit") _exit(0);
  if (ending == "abort") std::abort();
  if (ending == "kill") launch(1), raise(SIGKILL);
}

static void share() {
  hipIpcMemHandle_t handle;
  TRY(hipIpcGetMemHandle(&handle, allocate(4 << 20)));
}

int main(int count, char** words) {
  std::string name = words[1];
  hipModule_t module;
  if (name == "saxpy") launch(3), (void)hipDeviceSynchronize();  // It ignores every error.
  else if (name == "module") (void)hipModuleLoad(&module, words[2]);
  else if (name == "copies") copies();
  else if (name == "large-clear") large_clear();
  else if (name == "managed") managed();
  else if (name == "result") result();
  else if (name == "pools") pools();
  else if (name == "mapped") mapped();
  else if (name == "graph") graph();
  else if (name == "streams") streams();
  else if (name == "devices") devices();
  else if (name == "peers") peers();
  else if (name == "forks") forks(words[0]);
  else if (name == "unawaited") unawaited(words[2]);
  else if (name == "share") share();
  else return 2;
}
