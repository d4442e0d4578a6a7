#include <hip/hip_runtime_api.h>

// These use #include_next.
#include <cmath>
#include <cstdlib>

int main() { return hipGetErrorName(hipSuccess) ? EXIT_SUCCESS : EXIT_FAILURE; }
