#include <hip/hip_runtime.h>

#include <cstdlib>

// sinf is in the device libraries.
__global__ void sine(float *x) { *x = sinf(*x); }

int main(int count, char **) {
    if (count > 1) sine<<<1, 1>>>(nullptr);
    return EXIT_SUCCESS;
}
