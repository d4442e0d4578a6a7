// Streams that wait for each other. Each would hang, or give another result, if launches ran one
// at a time in the order in which they were made.
#include "../checking.h"

namespace streams {

// HIP may put streams of one priority on one hardware queue, where they could not run at once.
enum Priority { HIGH = -1, NORMAL = 0 };

struct Stream {
    hipStream_t handle;
    explicit Stream(Priority priority) {
        MUST(hipStreamCreateWithPriority(&handle, hipStreamNonBlocking, priority));
    }
    ~Stream() { MUST(hipStreamDestroy(handle)); }
    operator hipStream_t() const { return handle; }
};

// Launches that append digits leave their order in the number.
__global__ void append(int *number, int digit) { *number = *number * 10 + digit; }

__device__ void wait_until(const int *flag, int value) {
    while (__hip_atomic_load(flag, __ATOMIC_ACQUIRE, __HIP_MEMORY_SCOPE_SYSTEM) != value)
        __builtin_amdgcn_s_sleep(1);
}

__global__ void wait_for_host(const int *gate) { wait_until(gate, 1); }

void check_events() {
    OnGpu<int> number(1);
    Stream first(NORMAL), second(HIGH);
    hipEvent_t first_is_done, second_is_done;
    int *gate;
    MUST(hipEventCreate(&first_is_done));
    MUST(hipEventCreate(&second_is_done));
    MUST(hipHostMalloc(&gate, sizeof *gate, hipHostMallocCoherent));
    *gate = 0;

    // Until the gate opens, only the event keeps the second stream from running ahead.
    wait_for_host<<<1, 1, 0, first>>>(gate);
    append<<<1, 1, 0, first>>>(number.data, 1);
    MUST(hipEventRecord(first_is_done, first));
    MUST(hipStreamWaitEvent(second, first_is_done));
    append<<<1, 1, 0, second>>>(number.data, 2);
    MUST(hipEventRecord(second_is_done, second));
    MUST(hipStreamWaitEvent(first, second_is_done));
    append<<<1, 1, 0, first>>>(number.data, 3);
    __atomic_store_n(gate, 1, __ATOMIC_RELEASE);
    check("streams/events", number.read()[0] == 123);
}

void check_values() {
    OnGpu<int> number(1);
    Stream waiter(HIGH), writer(NORMAL);
    void *signal;
    MUST(hipExtMallocWithFlags(&signal, sizeof(uint64_t), hipMallocSignalMemory));
    *static_cast<uint64_t *>(signal) = 0;

    MUST(hipStreamWaitValue64(waiter, signal, 7, hipStreamWaitValueEq));
    append<<<1, 1, 0, waiter>>>(number.data, 2);
    append<<<1, 1, 0, writer>>>(number.data, 1);
    MUST(hipStreamWriteValue64(writer, signal, 7, 0));
    check("streams/wait for a value", number.read()[0] == 12);
}

enum { TURNS = 8 };

// Two of these, with `first_turn` 0 and 1, can only finish if both run at once.
__global__ void take_turns(int *turn, int *number, int first_turn) {
    for (int mine = first_turn; mine < TURNS; mine += 2) {
        wait_until(turn, mine);
        *number = *number * 10 + first_turn + 1;
        __hip_atomic_store(turn, mine + 1, __ATOMIC_RELEASE, __HIP_MEMORY_SCOPE_SYSTEM);
    }
}

void check_spinning() {
    OnGpu<int> turn(1), number(1);
    Stream even(NORMAL), odd(HIGH);
    take_turns<<<1, 1, 0, odd>>>(turn.data, number.data, 1);
    take_turns<<<1, 1, 0, even>>>(turn.data, number.data, 0);
    check("streams/kernels that wait for each other", number.read()[0] == 12121212);
}

void run() {
    check_events();
    check_values();
    check_spinning();
}

}  // namespace streams
