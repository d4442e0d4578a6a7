#error This does not compile.
