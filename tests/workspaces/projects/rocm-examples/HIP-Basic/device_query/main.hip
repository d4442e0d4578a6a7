#include "example_utils.hpp"

int main() {
  hipDeviceProp_t device;
  HIP_CHECK(hipGetDeviceProperties(&device, 0));
  std::printf("%s\n", device.gcnArchName);
}
