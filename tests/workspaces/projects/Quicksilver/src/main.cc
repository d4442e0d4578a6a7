#include <cstdio>
#include <cstdlib>
#include <string>

#include "git_hash.hh"
#include "gpuPortability.hh"
#ifdef HAVE_MPI
#include <mpi.h>
#endif

#ifdef GPU_NATIVE
__global__ void CycleTrackingKernel(unsigned *seeds, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) seeds[i] = collide(seeds[i]);
}
#endif

static unsigned *allocate(int count) {
  void *memory = nullptr;
#ifdef GPU_NATIVE
  if (hipMallocManaged(&memory, count * sizeof(unsigned))) std::abort();
#else
  memory = std::malloc(count * sizeof(unsigned));
#endif
  return static_cast<unsigned *>(memory);
}

static void track(unsigned *seeds, int count) {
#ifdef GPU_NATIVE
  CycleTrackingKernel<<<(count + 255) / 256, 256>>>(seeds, count);
  if (hipDeviceSynchronize()) std::abort();
#else
  for (int i = 0; i < count; i++) seeds[i] = collide(seeds[i]);
#endif
}

int main(int count, char **words) {
#ifdef HAVE_MPI
  MPI_Init(&count, &words);
#endif
  int particles = 1000000, steps = 10;
  for (int i = 1; i + 1 < count; i += 2) {
    const std::string flag = words[i];
    if (flag == "-n" || flag == "--nParticles") particles = std::atoi(words[i + 1]);
    if (flag == "-N" || flag == "--nSteps") steps = std::atoi(words[i + 1]);
  }
  std::printf("Quicksilver Git Hash : %s\n", GIT_HASH);
  unsigned *seeds = allocate(particles), expected = 0;
  for (int i = 0; i < particles; i++) seeds[i] = i;
  while (steps--) {
    track(seeds, particles);
    expected = collide(expected);
  }
  std::puts(seeds[0] == expected ? "PASS:: No particles lost" : "FAIL:: Particles were lost");
#ifdef HAVE_MPI
  MPI_Finalize();
#endif
}
