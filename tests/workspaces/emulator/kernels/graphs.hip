// A graph that forks and joins, captured from two streams and launched several times.
#include "../checking.h"

namespace graphs {

enum { COUNT = 256, LAUNCHES = 3 };

__global__ void add_multiple(int *to, const int *from, int factor) {
    to[threadIdx.x] += factor * from[threadIdx.x];
}

// Captures: left = x + 2x and right = 0 + 4x, side by side; and then x += left + right.
hipGraph_t capture(hipStream_t trunk, int *x, int *left, int *right) {
    hipStream_t branch;
    hipEvent_t forked, joined;
    hipGraph_t graph;
    MUST(hipStreamCreate(&branch));
    MUST(hipEventCreate(&forked));
    MUST(hipEventCreate(&joined));

    MUST(hipStreamBeginCapture(trunk, hipStreamCaptureModeGlobal));
    // The graph has one root. HIP 7.2.4 does not make a second one wait for the launch before.
    MUST(hipMemcpyAsync(left, x, COUNT * sizeof *x, hipMemcpyDeviceToDevice, trunk));
    MUST(hipEventRecord(forked, trunk));
    MUST(hipStreamWaitEvent(branch, forked));
    add_multiple<<<1, COUNT, 0, trunk>>>(left, x, 2);
    MUST(hipMemsetAsync(right, 0, COUNT * sizeof *x, branch));
    add_multiple<<<1, COUNT, 0, branch>>>(right, x, 4);
    MUST(hipEventRecord(joined, branch));
    MUST(hipStreamWaitEvent(trunk, joined));
    add_multiple<<<1, COUNT, 0, trunk>>>(x, left, 1);
    add_multiple<<<1, COUNT, 0, trunk>>>(x, right, 1);
    MUST(hipStreamEndCapture(trunk, &graph));

    MUST(hipStreamDestroy(branch));
    return graph;
}

void run() {
    auto expected = tabulate(COUNT, [](int i) { return i + 1; });
    OnGpu<int> x(expected), left(COUNT), right(COUNT);
    hipStream_t stream;
    hipGraphExec_t runnable;
    MUST(hipStreamCreate(&stream));
    hipGraph_t graph = capture(stream, x.data, left.data, right.data);
    MUST(hipGraphInstantiate(&runnable, graph, nullptr, nullptr, 0));
    for (int launch = 0; launch < LAUNCHES; launch++) {
        MUST(hipGraphLaunch(runnable, stream));
        for (int &value : expected) value += 3 * value + 4 * value;
    }
    check("graphs/fork and join", x.read() == expected);
    MUST(hipGraphExecDestroy(runnable));
    MUST(hipGraphDestroy(graph));
    MUST(hipStreamDestroy(stream));
}

}  // namespace graphs
