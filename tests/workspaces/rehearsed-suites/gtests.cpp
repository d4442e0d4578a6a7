#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>

extern "C" int launch(int threads);
extern "C" const char *multiply();

TEST(Kernel, Launches) { launch(1); }
TEST(Kernel, Checks) { EXPECT_EQ(launch(1), 42); }
TEST(Kernel, Refused) { launch(1), launch(4096); }
TEST(Kernel, Parses) { EXPECT_EQ(atoi("2"), 2); }
TEST(Kernel, BadParser) { EXPECT_EQ(atoi("3"), 2); }
TEST(KernelDeathTest, Forked) { EXPECT_DEATH((launch(1), abort()), ""); }
TEST(KernelDeathTest, Started) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH((launch(1), abort()), "");
}
TEST(Fatal, Crashes) { launch(1), raise(SIGSEGV); }
TEST(Fatal, Hangs) { launch(1), pause(); }
TEST(Blas, Multiplies) { EXPECT_STREQ(multiply(), "rocblas_status_success"); }
