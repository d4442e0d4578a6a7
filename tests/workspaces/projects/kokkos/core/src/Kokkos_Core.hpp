#pragma once
#include <cstdlib>
#ifdef KOKKOS_ENABLE_HIP
#include <hip/hip_runtime.h>
#define KOKKOS_LAMBDA [=] __host__ __device__
#else
#define KOKKOS_LAMBDA [=]
#endif

namespace Kokkos {
void initialize();
int *allocate(int count);

struct Serial {
  template <class Body> static void parallel_for(int count, Body body) {
    for (int i = 0; i < count; i++) body(i);
  }
};

#ifdef KOKKOS_ENABLE_HIP
template <class Body> __global__ void launch(Body body) { body(threadIdx.x); }

struct HIP {
  template <class Body> static void parallel_for(int count, Body body) {
    launch<<<1, count>>>(body);
    if (hipDeviceSynchronize()) std::abort();
  }
};
#endif
}  // namespace Kokkos
