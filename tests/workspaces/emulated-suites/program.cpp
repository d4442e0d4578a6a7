// Tries the kernel of each argument, and stops at the first that goes wrong.
#include <unistd.h>

#include <cstdio>
#include <cstring>

extern "C" int try_kernel(const char *word);

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++) {
    if (!std::strcmp(argv[i], "chatter")) std::printf("%5000s\n", "");
    else if (!std::strcmp(argv[i], "dawdle")) sleep(2);
    else if (int status = try_kernel(argv[i])) return status;
  }
}
