/* The command processor: retires the packets of every queue, in order.

   A doorbell is plain memory, so nothing tells when it rings. A thread looks at the queues, less
   often the longer they have been empty; and a thread of the program that is about to wait, or
   has just launched a kernel, runs them itself.

   On emulated GPUs, only the GPU's thread does: a thread that waits may be the one that serves a
   kernel's printf. It runs each queue's launch for a while in turn, so that launches can wait for
   each other. */
#include "virtual_gpu.h"

enum { MAX_QUEUES = 1024 };
enum { SHORTEST_SLEEP_NS = 20000, LONGEST_SLEEP_NS = 20000000, FLUSH_LIMIT_NS = 2000000000 };

static struct queue {
    struct gpu *gpu;
    union packet *ring; /* NULL if the queue is not in use. */
    uint64_t slots, *read_index;
    uint64_t started_ns;  /* When the packet at its head was first looked at. */
    struct kernel kernel; /* That of its launch, */
    struct job *job;      /* and the emulator's progress if the launch has not ended. */
} queues[MAX_QUEUES];
static uint32_t queue_count;
static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pid_t process_with_thread;
static uint32_t flushes_asked, flushes_done;
static uint64_t last_work_ns;
PER_THREAD bool acting_as_gpu;

static int64_t value_of(const struct signal *signal) {
    return __atomic_load_n(&signal->value, __ATOMIC_ACQUIRE);
}

static bool barrier_is_open(const struct barrier *barrier, bool one_is_enough) {
    size_t given = 0, done = 0;
    for (size_t i = 0; i < COUNT(barrier->signals); i++) {
        if (!barrier->signals[i]) continue;
        given++;
        done += value_of(barrier->signals[i]) == 0;
    }
    return done == given || (one_is_enough && done);
}

static bool condition_holds(const struct barrier_value *barrier) {
    if (!barrier->signal) return true;
    int64_t value = value_of(barrier->signal) & barrier->mask;
    switch (barrier->condition) {
    case CONDITION_EQUAL: return value == barrier->value;
    case CONDITION_NOT_EQUAL: return value != barrier->value;
    case CONDITION_LESS: return value < barrier->value;
    default: return value >= barrier->value;
    }
}

/* Under HSA_OVERRIDE_GFX_VERSION, the runtime gives a GPU the code of another. */
static void record_target_of_code(struct gpu *gpu, const struct kernel *kernel) {
    if (gpu->last_machine == kernel->machine) return;
    char machine[8];
    snprintf(machine, sizeof machine, "%d", gpu->last_machine = kernel->machine);
    record_fields("machine", (struct text[]){TEXT(gpu->target), TEXT(machine)}, 2);
}

/* Returns true if that is all, since there is nothing for the emulator to do. */
static bool begin_launch(struct queue *queue, const struct dispatch *packet) {
    struct allocation code = allocation_at(packet->descriptor);
    struct bytes memory = {code.host, code.size};
    struct kernel *kernel = &queue->kernel;
    if (!find_kernel(memory, packet->descriptor - code.start, kernel)) {
        kernel->name = TEXT("of ROCr"); /* Its own kernels come from no code object. */
        return run_rocr_blit(packet);
    }
    if (is_hip_blit(kernel)) return run_hip_blit(kernel, packet);
    char grid[40];
    snprintf(grid, sizeof grid, "%u,%u,%u", packet->grid[0], packet->grid[1], packet->grid[2]);
    record_unseen_load(kernel);
    record_launcher();
    record_target_of_code(queue->gpu, kernel);
    record_fields("launch", (struct text[]){TEXT(queue->gpu->target), kernel->name, TEXT(grid)}, 3);
    return !settings()->emulates;
}

static bool launch(struct queue *queue, const struct dispatch *packet) {
    if (!queue->job && begin_launch(queue, packet)) return true;
    bool ended = emulate_launch(queue->gpu, &queue->kernel, packet, queue->read_index, &queue->job);
    last_work_ns = now_ns();
    return ended;
}

/* The slot is the GPU's until the packet is retired, so it is rewritten as an ordinary launch. */
static bool launch_clusters(struct queue *queue, union packet *packet) {
    struct vendor_dispatch given = packet->vendor_dispatch;
    if (given.dependency && value_of(given.dependency)) return false;
    uint32_t clusters[] = {given.clusters_x, given.clusters_y, given.clusters_z};
    for (int axis = 0; axis < 3; axis++)
        packet->dispatch.grid[axis] = clusters[axis] * given.cluster[axis] * given.workgroup[axis];
    packet->dispatch.setup = given.setup;
    packet->header |= PACKET_DISPATCH;
    return launch(queue, &packet->dispatch);
}

/* Returns false if the packet is not there yet, must wait, or has not ended. */
static bool carry_out(struct queue *queue, union packet *packet) {
    int type = __atomic_load_n(&packet->header, __ATOMIC_ACQUIRE) & 0xff;
    switch (type) {
    case PACKET_INVALID: return false;
    case PACKET_DISPATCH: return launch(queue, &packet->dispatch);
    case PACKET_BARRIER_AND: return barrier_is_open(&packet->barrier, false);
    case PACKET_BARRIER_OR: return barrier_is_open(&packet->barrier, true);
    case PACKET_VENDOR:
        if (packet->vendor_format == VENDOR_DISPATCH) return launch_clusters(queue, packet);
        if (packet->vendor_format == VENDOR_BARRIER_VALUE)
            return condition_holds(&packet->barrier_value);
        if (packet->vendor_format != VENDOR_PM4)
            record("unemulated", "a vendor packet of format %d", packet->vendor_format);
        code_generation++; /* The runtime flushes caches like this after it has loaded code. */
        return true;
    default: record("unemulated", "a packet of type %d", type); return true;
    }
}

static void complete(struct signal *signal, uint64_t start_ns) {
    /* Its owner may free the signal as soon as the value drops. */
    uint32_t event = signal->event_mailbox ? signal->event_id : 0;
    signal->start_time = start_ns / NS_PER_GPU_TICK;
    signal->end_time = now_ns() / NS_PER_GPU_TICK + 1;
    __atomic_fetch_sub(&signal->value, 1, __ATOMIC_SEQ_CST);
    if (event) set_event(event);
}

static bool retire_packet(struct queue *queue) {
    uint64_t index = *queue->read_index;
    if (!queue->job) queue->started_ns = now_ns();
    union packet *packet = &queue->ring[index % queue->slots];
    if (!carry_out(queue, packet)) return false;
    struct signal *completion = packet->completion;
    __atomic_store_n(&packet->header, PACKET_INVALID, __ATOMIC_RELEASE);
    __atomic_store_n(queue->read_index, index + 1, __ATOMIC_RELEASE);
    if (completion) complete(completion, queue->started_ns);
    return true;
}

/* Retires every packet that can be retired. One queue's packet may open another's barrier. */
static bool retire_all(void) {
    bool worked = false;
    acting_as_gpu = true;
    for (bool again = true; again; worked |= again) {
        again = false;
        for (uint32_t i = 0; i < queue_count; i++)
            while (queues[i].ring && retire_packet(&queues[i])) again = true;
    }
    acting_as_gpu = false;
    return worked;
}

static void work_on_queues(void) {
    pthread_mutex_lock(&queue_lock);
    bool worked = retire_all();
    uint64_t idle_ns = now_ns() - last_work_ns;
    if (worked) last_work_ns += idle_ns;
    pthread_mutex_unlock(&queue_lock);
    /* More is likely to follow, so the GPU's thread must not stay in a long sleep. */
    if (worked && idle_ns > LONGEST_SLEEP_NS) advance(&flushes_asked);
}

void run_queues(void) {
    if (settings()->emulates) advance(&flushes_asked);
    else work_on_queues();
}

static void *watch_queues(void *unused) {
    for (;;) {
        uint32_t asked = __atomic_load_n(&flushes_asked, __ATOMIC_SEQ_CST);
        work_on_queues();
        end_hopeless_wait();
        if (asked != flushes_done) {
            __atomic_store_n(&flushes_done, asked, __ATOMIC_SEQ_CST);
            wake_sleepers(&flushes_done);
        }
        uint64_t sleep_ns = SHORTEST_SLEEP_NS + (now_ns() - last_work_ns) / 8;
        sleep_while(&flushes_asked, asked, SMALLER(sleep_ns, LONGEST_SLEEP_NS));
    }
    return unused;
}

/* Lets the GPU's thread catch up before the process ends. It takes no lock and gives up in time,
   so it is safe in a signal handler. */
void flush_queues(void) {
    if (!process_with_thread || process_with_thread != getpid()) return;
    uint64_t deadline = now_ns() + FLUSH_LIMIT_NS;
    advance(&flushes_asked);
    uint32_t asked = __atomic_load_n(&flushes_asked, __ATOMIC_SEQ_CST);
    for (;;) {
        uint32_t done = __atomic_load_n(&flushes_done, __ATOMIC_SEQ_CST);
        uint64_t now = now_ns();
        if ((int32_t)(done - asked) >= 0 || now >= deadline) return;
        sleep_while(&flushes_done, done, deadline - now);
    }
}

/* The thread must not take the program's signals, only those that its own faults raise. */
static bool start_thread(void) {
    __typeof__(&pthread_create) create = LIBC(pthread_create);
    pthread_t thread;
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigprocmask(SIG_SETMASK, &blocked, &before);
    last_work_ns = now_ns();
    if (create && !create(&thread, NULL, watch_queues, NULL)) process_with_thread = getpid();
    sigprocmask(SIG_SETMASK, &before, NULL);
    return process_with_thread;
}

int create_queue(struct kfd_create_queue *request) {
    struct queue queue = {
        .gpu = gpu_with_id(request->gpu_id),
        .ring = (union packet *)request->ring,
        .slots = request->ring_size / sizeof(union packet),
        .read_index = (uint64_t *)request->read_index,
    };
    /* When it is refused a DMA queue, ROCr copies with kernels instead. */
    if (request->type != KFD_QUEUE_COMPUTE_AQL) return EINVAL;
    if (!queue.gpu || !queue.ring || !queue.slots || !queue.read_index) return EINVAL;
    uint32_t id = 0;
    pthread_mutex_lock(&queue_lock);
    while (id < MAX_QUEUES && queues[id].ring) id++;
    bool created = id < MAX_QUEUES && (process_with_thread || start_thread());
    if (created) queues[id] = queue;
    if (created && id == queue_count) queue_count++;
    pthread_mutex_unlock(&queue_lock);
    if (!created) record("unemulated", "one more queue");
    request->queue_id = id;
    request->doorbell_offset = PLAIN_MEMORY_OFFSET + 8 * id;
    return created ? 0 : ENOMEM;
}

int destroy_queue(uint32_t id) {
    if (id >= MAX_QUEUES) return EINVAL;
    pthread_mutex_lock(&queue_lock);
    if (!settings()->emulates) retire_all();
    queues[id].ring = NULL;
    pthread_mutex_unlock(&queue_lock);
    return 0;
}

void forget_queues(void) {
    memset(queues, 0, sizeof queues);
    queue_count = process_with_thread = 0;
    queue_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}
