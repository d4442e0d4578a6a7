#include <gtest/gtest.h>

bool HasHipRuntime();

TEST(Common, HasHipRuntime) { EXPECT_TRUE(HasHipRuntime()); }
