#include <gtest/gtest.h>

extern "C" int try_kernel(const char *word);

TEST(Kernel, Right) { EXPECT_EQ(try_kernel("right"), 0); }
TEST(Kernel, Lacking) { EXPECT_EQ(try_kernel("lacking"), 0); }
TEST(Kernel, LackingAndFailing) { EXPECT_EQ(try_kernel("lacking"), 1); }
TEST(Kernel, Overrun) { EXPECT_EQ(try_kernel("overrun"), 0); }
TEST(Kernel, Wrong) { EXPECT_EQ(try_kernel("wrong"), 0); }
TEST(KernelDeathTest, Expected) { EXPECT_DEATH(try_kernel("fault"), ""); }
TEST(Fatal, Fault) { try_kernel("fault"); }
