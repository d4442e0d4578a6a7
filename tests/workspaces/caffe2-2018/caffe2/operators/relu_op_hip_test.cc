#include <gtest/gtest.h>

bool HasHipGPU();
float relu(float x);

TEST(Relu, CutsOffNegatives) {
  if (!HasHipGPU()) GTEST_SKIP();
  EXPECT_EQ(relu(-2), 0);
}
