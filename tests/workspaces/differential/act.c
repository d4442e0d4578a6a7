// Ends as its argument says, for CTest.
#include <assert.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int main(int count, char **words) {
  const char *how = words[1];
  printf("acting %s <&>\x01\xff", how);
  fflush(stdout);
  assert(strcmp(how, "assert"));
  if (!strcmp(how, "crash")) raise(SIGSEGV);
  if (!strcmp(how, "hang")) pause();
  return atoi(how);
}
