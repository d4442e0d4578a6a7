// A gtest program whose tests stand in the file PROGRAM.txt, one "SUITE NAME BEHAVIOUR" on a line.
// The suite Values is parameterised. The suites Broken and Untidy fail to set up and to tear down.
#include <gtest/gtest.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

static std::vector<std::string> values;

static void act(const std::string &how) {
  if (how == "noisy") printf("[  FAILED  ] Other.Test (1 ms)\n<&>\x01 no new line");
  if (how == "fail") FAIL() << "as <asked>\x01";
  if (how == "skip") GTEST_SKIP() << "as asked";
  if (how == "throw") throw std::runtime_error("as asked");
  if (how == "death") EXPECT_DEATH(abort(), "");
  if (how == "crash") raise(SIGSEGV);
  if (how == "abort") abort();
  if (how == "exit") exit(3);
  if (how == "hang") pause();
  if (how == "crash-at-exit") atexit([] { raise(SIGSEGV); });
  if (how == "fail-then-skip") {
    ADD_FAILURE();
    GTEST_SKIP();
  }
}

struct Driven : testing::Test {
  std::string how;
  void SetUp() override { ASSERT_NE(how, "set-up"); }
  void TearDown() override { ASSERT_NE(how, "tear-down"); }
  void TestBody() override { act(how); }
};
struct Broken : Driven {
  static void SetUpTestSuite() { FAIL(); }
};
struct Untidy : Driven {
  static void TearDownTestSuite() { FAIL(); }
};
struct Leaky : testing::Environment {
  void TearDown() override { FAIL(); }
};

struct Values : testing::TestWithParam<std::string> {};
TEST_P(Values, Acts) { act(GetParam()); }
INSTANTIATE_TEST_SUITE_P(Some, Values, testing::ValuesIn(values));
GTEST_ALLOW_UNINSTANTIATED_PARAMETERIZED_TEST(Values);

template <class Fixture>
void add(const std::string &suite, const std::string &name, const std::string &how) {
  testing::RegisterTest(suite.c_str(), name.c_str(), nullptr, nullptr, __FILE__, __LINE__, [how] {
    auto *test = new Fixture;
    test->how = how;
    return test;
  });
}

int main(int count, char **words) {
  std::ifstream plan(std::string(words[0]) + ".txt");
  for (std::string suite, name, how; plan >> suite >> name >> how;) {
    if (how == "leak") testing::AddGlobalTestEnvironment(new Leaky);
    if (suite == "Values") values.push_back(how);
    else if (suite == "Broken") add<Broken>(suite, name, how);
    else if (suite == "Untidy") add<Untidy>(suite, name, how);
    else add<Driven>(suite, name, how);
  }
  testing::InitGoogleTest(&count, words);
  return RUN_ALL_TESTS();
}
