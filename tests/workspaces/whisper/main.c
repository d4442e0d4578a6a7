#include <stdio.h>

int devices(void);

int main(void) { return printf("%d devices\n", devices()) < 0; }
