// A cooperative launch, in which all workgroups wait for each other between phases.
#include <hip/hip_cooperative_groups.h>
#include <unistd.h>

#include <algorithm>

#include "../checking.h"

namespace cooperative {

enum { THREADS = 128, PHASES = 5 };

// Each cell takes in one of the next workgroup's.
__host__ __device__ unsigned mixed(const unsigned *cells, int i, int count) {
    return 3 * cells[i] + cells[(i + THREADS + 1) % count];
}

__global__ void mix(unsigned *cells) {
    const auto grid = cooperative_groups::this_grid();
    for (int phase = 0; phase < PHASES; phase++) {
        const unsigned next = mixed(cells, grid.thread_rank(), grid.size());
        grid.sync();
        cells[grid.thread_rank()] = next;
        grid.sync();
    }
}

void run() {
    // There are more workgroups than the emulator has threads, as far as the GPU has room.
    int each_unit;
    MUST(hipOccupancyMaxActiveBlocksPerMultiprocessor(&each_unit, mix, THREADS, 0));
    const int room = each_unit * gpu_properties().multiProcessorCount;
    const int workgroups = std::min<int>(room, sysconf(_SC_NPROCESSORS_ONLN) + 16);
    const int count = workgroups * THREADS;

    auto expected = tabulate(count, [](int) { return unsigned(random_bits()); });
    OnGpu<unsigned> cells(expected);
    void *arguments[] = {&cells.data};
    MUST(hipLaunchCooperativeKernel(mix, workgroups, THREADS, arguments, 0, nullptr));
    for (int phase = 0; phase < PHASES; phase++)
        expected = tabulate(count, [&](int i) { return mixed(expected.data(), i, count); });
    check("cooperative/grid sync", cells.read() == expected);
}

}  // namespace cooperative
