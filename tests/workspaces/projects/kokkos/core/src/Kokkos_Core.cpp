#include "Kokkos_Core.hpp"
#ifdef KOKKOS_ENABLE_ROCTHRUST
#include <thrust/version.h>
#endif

void Kokkos::initialize() {
#ifdef KOKKOS_ENABLE_HIP
  if (hipSetDevice(0)) std::abort();
#endif
}

int *Kokkos::allocate(int count) {
#ifdef KOKKOS_ENABLE_HIP
  int *memory;
  if (hipHostMalloc(&memory, count * sizeof(int))) std::abort();
  return memory;
#else
  return new int[count];
#endif
}
