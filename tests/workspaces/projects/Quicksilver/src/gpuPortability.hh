#pragma once

#if defined HAVE_HIP && defined __HIPCC__
#include <hip/hip_runtime.h>
#define GPU_NATIVE
#define HOST_DEVICE __host__ __device__
#else
#define HOST_DEVICE
#endif

HOST_DEVICE unsigned collide(unsigned seed);
