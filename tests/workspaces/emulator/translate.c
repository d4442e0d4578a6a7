/* translate TARGET: prints, for each line of disassembly on stdin, why the emulator refuses it. */
#include <stdio.h>
#include <string.h>

const char *refusal_of(const char *target, const char *text);

int main(int count, char **words) {
    for (char line[1000]; fgets(line, sizeof line, stdin);) {
        line[strcspn(line, "\n")] = 0;
        puts(refusal_of(words[1], line) ?: "accepted");
    }
}
