/* Decodes each straight run of code when a wave first reaches it, and keeps the steps. */
#include "../instruction.h"

static struct block *buckets[1 << 16];
static pthread_mutex_t decoding_lock = PTHREAD_MUTEX_INITIALIZER;

struct target target_named(const char *name) {
    const char *number = name + strlen("gfx");
    int generation = *number == '1' ? 10 + number[1] - '0' : *number - '0';
    bool packs_ids = generation >= 11 || !strcmp(number, "90a") || starts_with(number, "94");
    return (struct target){name, generation, packs_ids};
}

/* An instruction that is refused matters only if a wave gets there. */
STEP(refused) { give_up(w, step->address, (const char *)step->x); }
STEP(no_code) { fault(w, step->address, "a jump to %#lx, outside all GPU memory", step->address); }

static void add_instruction(const struct job *job, struct draft *draft, u64 *address) {
    struct instruction here = {.draft = draft, .address = *address};
    char text[256];
    int room = MAX_STEPS - draft->step_count;
    /* Indexing is known only within a block, so there is some room left to finish with it. */
    if (room < MAX_STEPS_PER_INSTRUCTION * (draft->indexing ? 1 : 4)) {
        if (!draft->indexing) return end_block(&here);
        return emit_last(&here, (struct step){refused, .x = (u64) "a long run of indexed code"});
    }
    u64 size = disassemble(job, *address, text, sizeof text);
    if (!size && !job->launch.driver->region_at(*address).size)
        return emit_last(&here, (struct step){.run = no_code});
    const char *refusal =
        size ? translate(draft, text, *address, size) : "code that ROCm's comgr cannot decode";
    if (refusal) emit_last(&here, (struct step){refused, .x = (u64)refusal});
    *address += size;
}

static struct block *decode_block(const struct job *job, u64 address) {
    static struct draft draft;
    memset(&draft, 0, offsetof(struct draft, steps));
    draft.target = job->target;
    draft.flushes = job->flushes;
    draft.sanitize = job->launch.driver->sanitize;
    while (!draft.ended) add_instruction(job, &draft, &address);
    struct block *block = malloc(sizeof *block + draft.step_count * sizeof(struct step));
    block->step_count = draft.step_count;
    memcpy(block->steps, draft.steps, draft.step_count * sizeof(struct step));
    return block;
}

static struct block *find_block(struct block **bucket, u64 key) {
    struct block *block = __atomic_load_n(bucket, __ATOMIC_ACQUIRE);
    while (block && block->key != key) block = block->next;
    return block;
}

const struct block *block_at(const struct job *job, u64 address) {
    u64 key = address << 1 | job->flushes; /* Kernels of either kind may call one function. */
    struct block **bucket = &buckets[address / 4 % COUNT(buckets)];
    struct block *block = find_block(bucket, key);
    if (block) return block;
    pthread_mutex_lock(&decoding_lock);
    if (!(block = find_block(bucket, key))) {
        block = decode_block(job, address);
        block->key = key;
        block->next = *bucket;
        __atomic_store_n(bucket, block, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&decoding_lock);
    return block;
}

/* No wave runs when this is called. */
void forget_stale_blocks(u32 code_generation) {
    static u32 known_generation;
    if (known_generation == code_generation) return;
    known_generation = code_generation;
    for (int i = 0; i < COUNT(buckets); i++)
        for (struct block *block; (block = buckets[i]); free(block)) buckets[i] = block->next;
}
