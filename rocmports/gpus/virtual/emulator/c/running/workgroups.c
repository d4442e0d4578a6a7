/* Finds memory for a workgroup, and starts its waves as the kernel's descriptor asks. */
#include <sys/mman.h>

#include "../lanes.h"

enum { MOST_SPARES = 256, LDS_GRANULE = 512, GARBAGE = 0xa5 };

static struct workgroup *spares;
static int spare_count;
static pthread_mutex_t spares_lock = PTHREAD_MUTEX_INITIALIZER;

/* It has room for the largest workgroup, of which only the pages that are used cost memory. */
static struct workgroup *spare_or_new_workgroup(void) {
    pthread_mutex_lock(&spares_lock);
    struct workgroup *group = spares;
    if (group) {
        spares = group->next;
        spare_count--;
    }
    pthread_mutex_unlock(&spares_lock);
    if (group) return group;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    group = mmap(NULL, sizeof *group, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (group == MAP_FAILED) return NULL;
    madvise(group, sizeof *group, MADV_NOHUGEPAGE);
    return group;
}

/* Returns NULL if memory has run out. */
struct workgroup *take_workgroup(struct job *job) {
    const struct dispatch *packet = job->launch.packet;
    u64 items = packet->workgroup[0] * packet->workgroup[1] * packet->workgroup[2];
    struct workgroup *group = spare_or_new_workgroup();
    if (!group) return NULL;
    __atomic_add_fetch(&job->resident, 1, __ATOMIC_RELAXED);
    group->job = job;
    group->lds_size = (packet->group_size + LDS_GRANULE - 1) & -LDS_GRANULE;
    group->scratch = malloc((items + LANES) * job->scratch_size + 1);
    memset(group->lds, GARBAGE, group->lds_size); /* On a card, it holds what others left. */
    memset(group->size, 0, sizeof group->size);
    memset(group->recent, 0, sizeof group->recent);
    if (group->scratch) return group;
    release_workgroup(group);
    return NULL;
}

void release_workgroup(struct workgroup *group) {
    __atomic_sub_fetch(&group->job->resident, 1, __ATOMIC_RELAXED);
    free(group->scratch);
    pthread_mutex_lock(&spares_lock);
    bool kept = spare_count < MOST_SPARES;
    if (kept) {
        group->next = spares;
        spares = group;
        spare_count++;
    }
    pthread_mutex_unlock(&spares_lock);
    if (kept) return;
    free(group->history);
    munmap(group, sizeof *group);
}

/* The scalar registers that are the same in every wave. Each bit of `properties` asks for some. */
void prepare_scalars(struct job *job) {
    const struct dispatch *packet = job->launch.packet;
    const struct {
        u64 value[2];
        int words;
    } offers[] = {
        {{0, (u64)PER_LANE_BUFFER << 32}, 4}, /* The descriptor of a buffer for scratch. */
        {{(u64)packet}, 2},
        {{job->launch.queue}, 2},
        {{packet->arguments}, 2},
        {{job->launch.number}, 2},
        {{0}, 2}, /* Where flat scratch starts. */
        {{packet->private_size}, 1},
    };
    u32 *next = job->first_scalars, preloaded = job->kernel.preload & 31;
    for (int i = 0; i < COUNT(offers); i++)
        if (job->kernel.properties >> i & 1)
            next = mempcpy(next, offers[i].value, 4 * offers[i].words);
    if (preloaded)
        memcpy(next, (u32 *)packet->arguments + (job->kernel.preload >> 7), 4 * preloaded);
}

static void number_items(struct workgroup *group) {
    const u32 *size = group->size;
    for (u32 item = 0; item < group->wave_count * LANES; item++) {
        u32 x = item % size[0], y = item / size[0] % size[1], z = item / size[0] / size[1];
        row *ids = group->item_ids[item / LANES];
        ids[0][item % LANES] = group->job->target.packs_ids ? x | y << 10 | z << 20 : x;
        ids[1][item % LANES] = y;
        ids[2][item % LANES] = z;
    }
}

static void tell_workgroup(struct wave *w, u32 index) {
    enum { WANTS_X = 7, WANTS_INFORMATION = 10 };
    const struct workgroup *group = w->group;
    u32 wanted = group->job->kernel.resources2, *next = w->s + (wanted >> 1 & 31);
    for (int axis = 0; axis < 3; axis++)
        if (wanted >> (WANTS_X + axis) & 1) *next++ = group->id[axis];
    if (wanted >> WANTS_INFORMATION & 1) *next = (u32)!index << 31 | index << 6 | group->wave_count;
    /* gfx12 has them here instead. */
    w->s[TTMP + 9] = group->id[0];
    w->s[TTMP + 7] = group->id[1] | group->id[2] << 16;
    w->s[TTMP + 8] = index << 25;
}

static void start_wave(struct workgroup *group, u32 index) {
    const struct job *job = group->job;
    struct wave *w = &group->waves[index];
    u32 items_left = group->size[0] * group->size[1] * group->size[2] - index * LANES;
    w->group = group;
    w->scratch = group->scratch + (u64)index * LANES * job->scratch_size;
    w->pc = job->entry;
    w->state = RUNNING;
    w->awaited_arrivals = 0;
    for (int i = 0; i < SCALARS; i += 8) store_eight(w->s + i, load_eight(job->first_scalars + i));
    for (int axis = 0; axis < (job->target.packs_ids ? 1 : 3); axis++)
        FOR_LANES (lane) w->v[axis][lane] = group->item_ids[index][axis][lane];
    tell_workgroup(w, index);
    set_mask(w, EXEC, items_left >= LANES ? ALL_LANES : ((mask)1 << items_left) - 1);
}

void start_workgroup(struct workgroup *group, u64 number) {
    const struct job *job = group->job;
    const struct dispatch *packet = job->launch.packet;
    bool resized = false;
    for (int axis = 0; axis < 3; number /= job->groups[axis++]) {
        group->id[axis] = number % job->groups[axis];
        u32 full = packet->workgroup[axis], left = packet->grid[axis] - group->id[axis] * full;
        u32 size = left < full ? left : full; /* It is smaller at the grid's edge. */
        resized |= group->size[axis] != size;
        group->size[axis] = size;
    }
    group->wave_count = (group->size[0] * group->size[1] * group->size[2] + LANES - 1) / LANES;
    group->first_phase = ++group->phase;
    if (resized) number_items(group);
    for (u32 i = 0; i < group->wave_count; i++) start_wave(group, i);
}
