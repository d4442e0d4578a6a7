#pragma once
#include <hip/hip_runtime.h>

#include <rocprim/functional.hpp>

namespace hipcub {
using Max = rocprim::maximum<int>;
}
