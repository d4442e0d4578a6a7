#pragma once
#include <vector>

// Adds 3 to every element, once in each round.
void triad(std::vector<double> &values, int rounds);
