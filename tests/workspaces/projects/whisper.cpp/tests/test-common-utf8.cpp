#include <cstring>

int main() { return std::strlen("\u00e9") != 2; }
