#include <gtest/gtest.h>

#include "../passes.h"

const char* name_of_success();

TEST(Runtime, NamesSuccess) { EXPECT_STREQ(name_of_success(), "cudaSuccess"); }
TEST(Hipify, RanOnce) { EXPECT_EQ(kHipifyPasses, 1); }
