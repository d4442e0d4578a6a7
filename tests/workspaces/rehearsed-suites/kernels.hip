#include <hip/hip_runtime.h>
#include <rocblas/rocblas.h>

__global__ void answer(int *value) { *value = 42; }

// Returns what a block of that many threads computes, and ignores every error.
extern "C" int launch(int threads) {
  int *value, result = 0;
  (void)hipMalloc(&value, sizeof result);
  answer<<<1, threads>>>(value);
  (void)hipMemcpy(&result, value, sizeof result, hipMemcpyDeviceToHost);
  return result;
}

extern "C" const char *multiply() {
  rocblas_handle handle;
  float *x, one = 1;
  (void)hipMalloc(&x, 3 << 10);
  rocblas_create_handle(&handle);
  const auto plain = rocblas_operation_none;
  return rocblas_status_to_string(
      rocblas_sgemm(handle, plain, plain, 16, 16, 16, &one, x, 16, x + 256, 16, &one, x + 512, 16));
}
