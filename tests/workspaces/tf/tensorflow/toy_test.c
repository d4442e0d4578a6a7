// Follows Bazel's protocol for tests.
// Each argument is a case: NAME=pass|fail|skip|flake|hang|crash|trace, or NAME=N, which expects
// the GPU to add up the numbers from 1 to N and get 5050.
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *env(const char *name, const char *otherwise) {
  return getenv(name) ? getenv(name) : otherwise;
}

// Fails every other time in one container.
static int flakes(void) { return unlink("/tmp/flaked") && fopen("/tmp/flaked", "w"); }

#if ROCM
int gpu_gives_the_answer(int is_traced);
int gpu_adds_up_to(int count);
#else
static int gpu_gives_the_answer(int is_traced) { return 1; }
static int gpu_adds_up_to(int count) { return 0; }
#endif

static int matches(char *patterns, const char *name) {
  for (char *pattern; (pattern = strsep(&patterns, ":"));)
    if (!fnmatch(pattern, name, 0)) return 1;
  return 0;
}

// As in gtest, the filter is WANTED-UNWANTED, and gtest's own variable overrides Bazel's.
static int chosen(const char *name) {
  char *unwanted = strdup(env("GTEST_FILTER", env("TESTBRIDGE_TEST_ONLY", "")));
  char *wanted = strsep(&unwanted, "-");
  return (!*wanted || matches(wanted, name)) && !matches(unwanted, name);
}

int main(int argc, char **argv) {
  char cases[4096] = "", *end = cases;
  int failures = 0, shards = atoi(env("TEST_TOTAL_SHARDS", "1"));
  setvbuf(stdout, NULL, _IOLBF, 0);
  if (shards > 1) fopen(getenv("TEST_SHARD_STATUS_FILE"), "w");
  int uses_gpu = strcmp(env("ROCR_VISIBLE_DEVICES", ""), "-1") && !getenv("TOY_FALLS_BACK");
  puts("Created device /job:localhost/replica:0/task:0/device:GPU:0, which proves nothing");
  for (int i = 1; i < argc; i++) {
    char *name = strtok(argv[i], "="), *how = strtok(NULL, ""), full[256];
    snprintf(full, sizeof full, "Toy.%s", name);
    if (i % shards != atoi(env("TEST_SHARD_INDEX", "0"))) continue;
    if (!chosen(full)) continue;
    printf("[ RUN      ] %s\n", full);
    if (!strcmp(how, "hang")) pause();
    if (!strcmp(how, "crash")) return puts("The toy crashed."), 134;
    int failed = !strcmp(how, "fail") || (!strcmp(how, "flake") && flakes());
    failed |= uses_gpu && !gpu_gives_the_answer(!strcmp(how, "trace"));
    char failure[64] = "<failure message='1 is not 2'/>";
    int sum = atoi(how) ? gpu_adds_up_to(atoi(how)) : 5050;
    if (sum != 5050) failed = sprintf(failure, "<failure message='%d is not 5050'/>", sum) > 0;
    printf("[ %8s ] %s\n", failed ? "FAILED" : "OK", full);
    const char *inside = failed ? failure : "";
    failures += failed;
    end += sprintf(end, "<testcase classname='Toy' name='%s'>%s</testcase>", name,
                   strcmp(how, "skip") ? inside : "<skipped/>");
  }
  fprintf(fopen(getenv("XML_OUTPUT_FILE"), "w"), "<testsuite name='Toy'>%s</testsuite>", cases);
  return failures > 0;
}
