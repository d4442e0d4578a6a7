#include <hip/hip_runtime_api.h>

bool HasHipRuntime() { return true; }

bool HasHipGPU() {
  int count = 0;
  return hipGetDeviceCount(&count) == hipSuccess && count > 0;
}
