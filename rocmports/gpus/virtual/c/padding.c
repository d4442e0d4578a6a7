/* The driver sees whole pages. For the sanitizer, these wrappers learn how many bytes the program
   asked for, and put padding after them, in which a kernel that overruns does no harm. */
#include "virtual_gpu.h"
#include <search.h>

enum { LEAST_PADDING = 16 * PAGE };

struct padded {
    struct allocation pages; /* First, so that by_range can order these. */
    uint64_t size;
};
static void *padded_allocations; /* A tree, ordered by address. */

static struct padded *padded_at(uint64_t address) {
    struct allocation key = {.start = address, .size = 1};
    struct padded **node = tfind(&key, &padded_allocations, by_range);
    return node ? *node : NULL;
}

WRAPPER(int, hsa_amd_memory_pool_allocate,
        (uint64_t pool, size_t size, uint32_t flags, void **start)) {
    bool pads = settings()->sanitize && size && size < SIZE_MAX / 2;
    size_t whole = pads ? (size + PAGE - 1) / PAGE * PAGE + LEAST_PADDING : size;
    int status = NEXT_IN_ROCM(hsa_amd_memory_pool_allocate)(pool, whole, flags, start);
    struct padded *added = pads && !status ? malloc(sizeof *added) : NULL;
    if (!added) return status;
    *added = (struct padded){{.start = (uint64_t)*start, .size = whole}, size};
    pthread_mutex_lock(&memory_lock);
    tsearch(added, &padded_allocations, by_range);
    pthread_mutex_unlock(&memory_lock);
    return status;
}

WRAPPER(int, hsa_amd_memory_pool_free, (void *start)) {
    pthread_mutex_lock(&memory_lock);
    struct padded *found = padded_at((uint64_t)start);
    if (found) tdelete(found, &padded_allocations, by_range);
    pthread_mutex_unlock(&memory_lock);
    free(found);
    return NEXT_IN_ROCM(hsa_amd_memory_pool_free)(start);
}

/* The allocation that holds an address, or the padding after it. */
struct region region_at(uint64_t address) {
    struct allocation pages = allocation_at(address);
    struct region region = {pages.start, pages.size, pages.host, 0};
    pthread_mutex_lock(&memory_lock);
    const struct padded *found = padded_at(address);
    if (found) {
        uint64_t start = found->pages.start, end = start + found->size;
        uint64_t padding = found->pages.size - found->size;
        region = address < end ? (struct region){start, found->size, (uint8_t *)start, 0}
                               : (struct region){end, padding, (uint8_t *)end, found->size};
    }
    pthread_mutex_unlock(&memory_lock);
    return region;
}
