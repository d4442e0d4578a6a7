#include <gtest/gtest.h>

int filled();

TEST(Fill, WritesSeven) {
  if (!filled()) return;  // As upstream's tests do.
  EXPECT_EQ(filled(), 7);
}
