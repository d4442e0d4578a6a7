#include "Stream.h"

void triad(std::vector<double> &values, int rounds) {
  while (rounds--)
    for (double &value : values) value += 3;
}
