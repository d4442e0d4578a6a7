/* Defines a function of a library that is not there. A call ends the process, and is noted in the
   virtual GPU's log, since a test runner or a script may hide what the process prints. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static inline void called(const char *soname, const char *function) {
    const char *log = getenv("VGPU_LOG"), *test = getenv("PYTEST_CURRENT_TEST");
    int file = log ? open(log, O_WRONLY | O_APPEND | O_CREAT, 0666) : -1;
    dprintf(file, "stand-in\t%s\t%s\n", soname, test ? test : "");
    dprintf(STDERR_FILENO, "error: %s was called, and there is no %s\n", function, soname);
    _exit(1);
}

#define ABSENT(soname, function) \
    void function(void) { called(soname, #function); }
