/* The memory that GPUs can reach. A GPU's address is the same address on the host, except where
   the program's own memory was pinned. */
#include "virtual_gpu.h"
#include <search.h>

static void *allocations; /* A tree, ordered by address. */
static pthread_mutex_t memory_lock = PTHREAD_MUTEX_INITIALIZER;

/* Ranges that overlap are equal. */
static int by_range(const void *left, const void *right) {
    const struct allocation *a = left, *b = right;
    if (a->start + a->size <= b->start) return -1;
    return b->start + b->size <= a->start;
}

static struct allocation *listed_at(uint64_t address) {
    struct allocation key = {.start = address, .size = 1};
    struct allocation **node = tfind(&key, &allocations, by_range);
    return node ? *node : NULL;
}

/* A copy of the allocation that holds an address. Its size is 0 if there is none. */
struct allocation allocation_at(uint64_t address) {
    pthread_mutex_lock(&memory_lock);
    struct allocation *found = listed_at(address), copy = found ? *found : (struct allocation){0};
    pthread_mutex_unlock(&memory_lock);
    return copy;
}

/* Where the CPU finds these bytes, or NULL unless they all lie in one allocation. */
void *host_address(uint64_t address, uint64_t size) {
    struct allocation allocation = allocation_at(address);
    uint64_t offset = address - allocation.start;
    if (!allocation.size || size > allocation.size - offset) return NULL;
    return allocation.host + offset;
}

/* Returns NULL if the GPU is full. */
static struct allocation *add_allocation(struct allocation wanted) {
    struct allocation *added = NULL;
    pthread_mutex_lock(&memory_lock);
    if (!wanted.gpu || wanted.size <= wanted.gpu->vram - wanted.gpu->vram_used)
        added = malloc(sizeof *added);
    if (added) {
        *added = wanted;
        if (added->gpu) added->gpu->vram_used += added->size;
        struct allocation **node = added->start ? tsearch(added, &allocations, by_range) : NULL;
        added->listed = node && *node == added;
    }
    pthread_mutex_unlock(&memory_lock);
    return added;
}

int allocate_memory(struct kfd_allocate *request) {
    struct gpu *gpu = gpu_with_id(request->gpu_id);
    bool pinned = request->flags & KFD_MEMORY_USERPTR;
    if (!gpu || !request->size) return EINVAL;
    struct allocation *added = add_allocation((struct allocation){
        .start = request->address,
        .size = request->size,
        .host = (uint8_t *)(pinned ? request->mmap_offset : request->address),
        .gpu = request->flags & KFD_MEMORY_VRAM ? gpu : NULL,
    });
    if (!added) return ENOMEM;
    /* The runtime has reserved the range, and need not map it if only the GPU will use it. */
    if (!pinned && added->host && mprotect(added->host, added->size, PROT_READ | PROT_WRITE)) {
        record("unemulated", "%lu bytes of GPU memory, which the host refused", added->size);
        free_memory(added);
        return ENOMEM;
    }
    request->handle = (uint64_t)added;
    request->mmap_offset = PLAIN_MEMORY_OFFSET;
    return 0;
}

int free_memory(struct allocation *allocation) {
    if (!allocation) return EINVAL;
    if (allocation->buffer) {
        release_buffer(allocation->buffer, NULL); /* It comes back here when nothing holds it. */
        return 0;
    }
    run_queues(); /* A launch that is still queued needs its code object, to be named. */
    pthread_mutex_lock(&memory_lock);
    if (allocation->gpu) allocation->gpu->vram_used -= allocation->size;
    if (allocation->listed) tdelete(allocation, &allocations, by_range);
    pthread_mutex_unlock(&memory_lock);
    free(allocation);
    return 0;
}

/* Makes known a range at which a buffer has been mapped. */
void list_mapping(uint64_t start, uint64_t size) {
    struct allocation *added =
        add_allocation((struct allocation){.start = start, .size = size, .host = (uint8_t *)start});
    if (added && !added->listed) free(added); /* Another GPU has mapped it too. */
}

void unlist_mapping(uint64_t start) {
    pthread_mutex_lock(&memory_lock);
    struct allocation *found = listed_at(start);
    pthread_mutex_unlock(&memory_lock);
    free_memory(found);
}

void forget_memory(void) {
    allocations = NULL;
    memory_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    for (int i = 0; i < gpu_count; i++) gpus[i].vram_used = 0;
}
