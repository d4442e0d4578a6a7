// STREAM (copy, scale, add, triad) on the first visible GPU, printed as gpu-stream prints it.
// Usage: stream [TRANSFERS [BYTES [unchecked]]]
//   TRANSFERS: memory transfers per cycle of the reported clock; with 0, the share of peak is -1.
//   BYTES: the size of each of the three arrays; by default 2 GiB, far more than any cache.
//   unchecked: for a GPU that computes nothing. It runs one round, and checks and prints nothing.
#include <hip/hip_runtime.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>

#define TRY(call)                                                     \
  if (hipError_t error = (call); error != hipSuccess) {               \
    std::printf("stream: %s: %s\n", #call, hipGetErrorString(error)); \
    std::exit(1);                                                     \
  }

enum Operation { kCopy, kScale, kAdd, kTriad, kOperations };
constexpr const char* kNames[] = {"COPY", "SCALE", "ADD", "TRIAD"};
constexpr int kArraysMoved[] = {2, 2, 3, 3};
constexpr int kBlock = 256, kWarmUps = 3, kRounds = 20;
constexpr double kScalar = 0.4;

// Each element has a value of its own, so that a wrong index shows.
__host__ __device__ double weight(size_t i) { return 1.0 + static_cast<double>(i % 8191); }

__global__ void fill(double* a, double* b, double* c, size_t count) {
  size_t i = static_cast<size_t>(blockIdx.x) * kBlock + threadIdx.x;
  if (i < count) a[i] = weight(i), b[i] = c[i] = -1;
}

template <Operation operation>
__global__ void step(double2* __restrict__ a, double2* __restrict__ b, double2* __restrict__ c,
                     size_t pairs) {
  size_t i = static_cast<size_t>(blockIdx.x) * kBlock + threadIdx.x;
  if (i >= pairs) return;
  if (operation == kCopy) {
    c[i] = a[i];
  } else if (operation == kScale) {
    double2 z = c[i];
    b[i] = make_double2(kScalar * z.x, kScalar * z.y);
  } else if (operation == kAdd) {
    double2 x = a[i], y = b[i];
    c[i] = make_double2(x.x + y.x, x.y + y.y);
  } else {
    double2 y = b[i], z = c[i];
    a[i] = make_double2(y.x + kScalar * z.x, y.y + kScalar * z.y);
  }
}

unsigned blocks(size_t threads) { return static_cast<unsigned>((threads + kBlock - 1) / kBlock); }

// Compares on the host, a piece at a time, so that the check does not rest on the GPU.
bool verify(char name, const double* array, size_t count, double factor) {
  std::vector<double> piece(1 << 22);
  for (size_t start = 0; start < count; start += piece.size()) {
    size_t length = std::min(piece.size(), count - start);
    TRY(hipMemcpy(piece.data(), array + start, length * sizeof(double), hipMemcpyDeviceToHost));
    for (size_t i = 0; i < length; ++i) {
      double wanted = factor * weight(start + i);
      if (!(std::fabs(piece[i] - wanted) <= 1e-12 * wanted)) {
        std::printf("stream: verification failed: %c[%zu] is %.17g, not %.17g\n", name, start + i,
                    piece[i], wanted);
        return false;
      }
    }
  }
  return true;
}

int main(int argc, char** argv) {
  int kilohertz = 0, bus_bits = 0;
  size_t free = 0, total = 0, bytes = size_t{2} << 30;
  hipDeviceProp_t device;
  TRY(hipGetDeviceProperties(&device, 0));
  TRY(hipDeviceGetAttribute(&kilohertz, hipDeviceAttributeMemoryClockRate, 0));
  TRY(hipDeviceGetAttribute(&bus_bits, hipDeviceAttributeMemoryBusWidth, 0));
  TRY(hipMemGetInfo(&free, &total));
  while (4 * bytes > total) bytes /= 2;  // Not by what is free: the size is in the metrics' names.
  if (argc > 2) bytes = std::strtoull(argv[2], nullptr, 10);
  if (bytes == 0 || bytes % sizeof(double2)) {
    std::printf("stream: the size must be a multiple of %zu bytes\n", sizeof(double2));
    return 2;
  }
  const double peak = (argc > 1 ? std::atof(argv[1]) : 0) * kilohertz * (bus_bits / 8) / 1e6;
  const size_t count = bytes / sizeof(double), pairs = count / 2;

  double *a, *b, *c;
  hipEvent_t begin, end;
  TRY(hipMalloc(&a, bytes));
  TRY(hipMalloc(&b, bytes));
  TRY(hipMalloc(&c, bytes));
  TRY(hipEventCreate(&begin));
  TRY(hipEventCreate(&end));
  fill<<<blocks(count), kBlock>>>(a, b, c, count);

  std::vector<float> times[kOperations];
  double x = 1, y = 0, z = 0;  // What the three arrays hold, for an element of weight 1.
  for (int round = -kWarmUps; round < kRounds; ++round) {
    auto timed = [&](Operation operation, auto kernel) {
      float milliseconds = 0;
      TRY(hipEventRecord(begin));
      kernel<<<blocks(pairs), kBlock>>>((double2*)a, (double2*)b, (double2*)c, pairs);
      TRY(hipGetLastError());
      TRY(hipEventRecord(end));
      TRY(hipEventSynchronize(end));
      TRY(hipEventElapsedTime(&milliseconds, begin, end));
      if (round >= 0) times[operation].push_back(milliseconds);
    };
    timed(kCopy, step<kCopy>), z = x;
    timed(kScale, step<kScale>), y = kScalar * z;
    timed(kAdd, step<kAdd>), z = x + y;
    timed(kTriad, step<kTriad>), x = y + kScalar * z;
    if (argc > 3) return 0;
  }
  if (!verify('a', a, count, x) || !verify('b', b, count, y) || !verify('c', c, count, z)) return 1;

  std::printf("stream: ran on %s (%s), and every result is right\n", device.gcnArchName, device.name);
  for (int operation = 0; operation < kOperations; ++operation) {
    std::sort(times[operation].begin(), times[operation].end());
    double rate = kArraysMoved[operation] * (bytes / 1e6) / times[operation][kRounds / 2];
    std::printf("STREAM_%s_double_gpu_0_buffer_%zu_block_%d\t%.2f\t%.2f\n", kNames[operation],
                bytes, kBlock, rate, peak > 0 ? 100 * rate / peak : -1.0);
  }
}
