#include "gpuPortability.hh"

HOST_DEVICE unsigned collide(unsigned seed) {
  for (int segment = 0; segment < 100000; segment++) seed = (seed ^ seed >> 15) * 69069 + 1;
  return seed;
}
