/* Runs a launch, a slice of time at once.

   Workgroups start in order, as scans that look back need, and most end within their first turn.
   One that sleeps or runs long waits while others start. So as many come to be resident as on a
   card, and they can wait for each other, for the host, or for a kernel of another queue. */
#include <immintrin.h>
#include <time.h>

#include "../emulator.h"

enum { SLICE_NS = 50000000, DEFAULT_MXCSR = 0x1f80 };
/* No target has more compute units than this, nor a unit more waves or registers. */
enum { MOST_UNITS = 304, WAVES_PER_UNIT = 40, REGISTER_BYTES_PER_UNIT = 512 << 10 };

static u64 time_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000ull + now.tv_nsec;
}

u64 clock_ns(void) { return time_on(CLOCK_MONOTONIC); }

/* Right to a few milliseconds, and cheap enough to read after each turn. */
static u64 coarse_clock_ns(void) { return time_on(CLOCK_MONOTONIC_COARSE); }

static void add_waiting(struct job *job, struct workgroup *group) {
    pthread_mutex_lock(&job->lock);
    group->next = NULL;
    if (job->first_waiting) job->last_waiting->next = group;
    else __atomic_store_n(&job->first_waiting, group, __ATOMIC_RELAXED);
    job->last_waiting = group;
    pthread_mutex_unlock(&job->lock);
}

static struct workgroup *longest_waiting(struct job *job) {
    if (!__atomic_load_n(&job->first_waiting, __ATOMIC_RELAXED)) return NULL;
    pthread_mutex_lock(&job->lock);
    struct workgroup *group = job->first_waiting;
    if (group) __atomic_store_n(&job->first_waiting, group->next, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&job->lock);
    return group;
}

/* Starts the next workgroup, if there is one and it fits. It uses up `spare`, if that is set. */
static struct workgroup *start_next(struct job *job, struct workgroup **spare) {
    if (!*spare && __atomic_load_n(&job->resident, __ATOMIC_RELAXED) >= job->most_resident)
        return NULL;
    u64 number = __atomic_fetch_add(&job->next_group, 1, __ATOMIC_RELAXED);
    if (number >= job->group_count) return NULL;
    struct workgroup *group = *spare ?: take_workgroup(job);
    *spare = NULL;
    if (group) start_workgroup(group, number);
    else refuse_launch(job, "more workgroups at once than this machine has memory for");
    return group;
}

static bool slice_goes_on(const struct job *job, u32 sleeps) {
    if (__atomic_load_n(&job->given_up, __ATOMIC_RELAXED)) return false;
    /* If all have slept twice in a row, they wait for something outside the launch. */
    if (sleeps && sleeps > 2 * __atomic_load_n(&job->resident, __ATOMIC_RELAXED)) return false;
    return coarse_clock_ns() < job->slice_ends;
}

static void run_slice(struct job *job) {
    struct workgroup *spare = NULL;
    enum state last = ENDED;
    u32 programs_mode = _mm_getcsr();
    _mm_setcsr(DEFAULT_MXCSR);
    for (u32 sleeps = 0; slice_goes_on(job, sleeps); sleeps = last == SLEEPING ? sleeps + 1 : 0) {
        struct workgroup *group = last == ENDED ? longest_waiting(job) ?: start_next(job, &spare)
                                                : start_next(job, &spare) ?: longest_waiting(job);
        if (!group) break;
        if ((last = run_turn(group)) != ENDED) {
            add_waiting(job, group);
            continue;
        }
        if (spare) release_workgroup(spare);
        spare = group;
    }
    if (spare) release_workgroup(spare);
    _mm_setcsr(programs_mode);
}

static u32 most_resident(const struct job *job, u32 items) {
    u32 least_rows = 4 * ((job->kernel.resources1 & 63) + 1);
    u32 waves = REGISTER_BYTES_PER_UNIT / (least_rows * LANES * 4);
    if (waves > WAVES_PER_UNIT) waves = WAVES_PER_UNIT;
    return MOST_UNITS * waves / ((items + LANES - 1) / LANES);
}

/* Returns what the launch asks for and the emulator lacks, or NULL. */
static const char *prepare_job(struct job *job) {
    const struct dispatch *packet = job->launch.packet;
    u32 rounding_mode = job->kernel.resources1 >> 12 & 15;
    u32 denormal_mode = job->kernel.resources1 >> 16 & 15;
    u64 items = (u64)packet->workgroup[0] * packet->workgroup[1] * packet->workgroup[2];
    if (!items || items > MAX_WAVES * LANES) return "a workgroup of an impossible size";
    if (packet->group_size > MAX_LDS) return "more than 64 KiB of shared memory";
    if (rounding_mode) return "a rounding mode other than to nearest";
    if (denormal_mode != KEEPS_F16_AND_F64 && denormal_mode != (KEEPS_F16_AND_F64 | KEEPS_F32))
        return "an unknown denormal mode";
    job->group_count = 1;
    for (int axis = 0; axis < 3; axis++) {
        u64 size = packet->workgroup[axis];
        job->groups[axis] = (packet->grid[axis] + size - 1) / size;
        job->group_count *= job->groups[axis];
    }
    /* With preloaded arguments, the first 256 bytes are for firmware that cannot preload. */
    job->entry = packet->descriptor + job->kernel.entry + (job->kernel.preload & 127 ? 256 : 0);
    job->scratch_size = (packet->private_size + 15) & ~15;
    job->flushes = !(denormal_mode & KEEPS_F32);
    job->most_resident = most_resident(job, items);
    job->first_scalars[DENORMAL_MODE] = denormal_mode;
    prepare_scalars(job);
    return NULL;
}

static struct job *new_job(const struct launch *launch) {
    struct job *job = aligned_alloc(_Alignof(struct job), sizeof *job);
    *job = (struct job){
        .launch = *launch,
        .target = target_named(launch->target),
        .kernel = *(const struct descriptor *)launch->packet->descriptor,
        .lock = PTHREAD_MUTEX_INITIALIZER,
    };
    const char *lacking = prepare_job(job);
    if (lacking) refuse_launch(job, lacking);
    return job;
}

EXPORTED bool emulate(const struct launch *launch, struct job **progress) {
    struct job *job = *progress = *progress ?: new_job(launch);
    forget_stale_blocks(launch->code_generation);
    job->slice_ends = coarse_clock_ns() + SLICE_NS;
    on_threads(launch->driver, run_slice, job, job->group_count);
    if (!job->given_up && (job->first_waiting || job->next_group < job->group_count)) return false;
    for (struct workgroup *group; (group = longest_waiting(job));) release_workgroup(group);
    free(job);
    *progress = NULL;
    return true;
}
