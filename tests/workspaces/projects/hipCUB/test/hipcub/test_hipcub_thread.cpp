#include <gtest/gtest.h>

#include <hipcub/thread_operators.hpp>

__global__ void larger(int *numbers) { numbers[0] = hipcub::Max()(numbers[0], numbers[1]); }

TEST(HipcubThreadOperations, Max) {
  int numbers[] = {3, 7}, *on_gpu;
  ASSERT_EQ(hipMalloc(&on_gpu, sizeof numbers), hipSuccess);
  ASSERT_EQ(hipMemcpy(on_gpu, numbers, sizeof numbers, hipMemcpyDefault), hipSuccess);
  larger<<<1, 1>>>(on_gpu);
  ASSERT_EQ(hipMemcpy(numbers, on_gpu, sizeof numbers, hipMemcpyDefault), hipSuccess);
  EXPECT_EQ(numbers[0], 7);
}
