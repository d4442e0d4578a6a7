/* Runs the waves of one workgroup, on one thread.

   Waves that are at the same place run each step together. That is close to a card's timing, on
   which some kernels rely, and the cost of starting a step is shared. Waves that have branched
   apart take turns, a block each. */
#include "../emulator.h"

enum { STEPS_PER_TURN = 1 << 18 };

/* Runs a block for the first of `waves` and all that are with it, and takes those off the list.
   Returns the number of steps. */
static int run_block(const struct job *job, struct wave **waves, int *count) {
    struct wave *together[MAX_WAVES + 1];
    u64 pc = waves[0]->pc;
    int joined = 0, left = 0;
    for (int i = 0; i < *count; i++) {
        if (waves[i]->pc == pc) together[joined++] = waves[i];
        else waves[left++] = waves[i];
    }
    together[joined] = NULL;
    *count = left;
    const struct block *block = block_at(job, pc);
    const struct step *end = block->steps + block->step_count;
    for (const struct step *step = block->steps; step < end; step++) step->run(step, together);
    return joined * block->step_count;
}

/* Lists the waves that are in a state, and makes them run. Returns how many there are. */
static int rouse(struct workgroup *group, enum state state, struct wave **found) {
    int count = 0;
    for (struct wave *w = group->waves, *end = w + group->wave_count; w < end; w++) {
        if (w->state != state) continue;
        w->state = RUNNING;
        found[count++] = w;
    }
    return count;
}

OUT_OF_LINE enum state run_waves(struct workgroup *group) {
    struct wave *ready[MAX_WAVES];
    for (int steps = 0; steps < STEPS_PER_TURN;) {
        int count = rouse(group, RUNNING, ready);
        if (!count) {
            if (rouse(group, SLEEPING, ready)) return SLEEPING;
            if (!(count = rouse(group, AT_BARRIER, ready))) return ENDED;
            group->phase++;
        }
        while (count) steps += run_block(group->job, ready, &count);
    }
    rouse(group, SLEEPING, ready);
    return RUNNING;
}

/* A turn is limited, so that a wave may spin until another workgroup writes. */
enum state run_turn(struct workgroup *group) {
    return _setjmp(group->escape) ? ENDED : run_waves(group);
}
