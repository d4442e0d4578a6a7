#pragma once
#include <hip/hip_runtime.h>

#include <cstdio>
#include <cstdlib>

#define HIP_CHECK(call)                                          \
  if (const hipError_t status = (call)) {                        \
    std::fprintf(stderr, "%s\n", hipGetErrorString(status));     \
    std::exit(-1);                                               \
  }
