#include <Kokkos_Core.hpp>

int main() {
  Kokkos::initialize();
  int *squares = Kokkos::allocate(100);
  TEST_EXECSPACE::parallel_for(100, KOKKOS_LAMBDA(int i) { squares[i] = i * i; });
  return squares[99] != 9801;
}
