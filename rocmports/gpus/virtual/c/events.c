/* The events that the runtime sleeps on. A waiter wakes when an event's age moves, and the runtime
   then looks at its signals again. */
#include "virtual_gpu.h"

static struct event {
    bool used, set, auto_reset, for_signal;
    uint64_t age;
} events[KFD_EVENT_LIMIT];
static pthread_mutex_t event_lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t event_changes;

static struct event *event_with_id(uint32_t id) { return &events[id % KFD_EVENT_LIMIT]; }

int create_event(struct kfd_create_event *request) {
    uint32_t id = 1;
    pthread_mutex_lock(&event_lock);
    while (id < KFD_EVENT_LIMIT && events[id].used) id++;
    if (id < KFD_EVENT_LIMIT)
        events[id] = (struct event){.used = true,
                                    .auto_reset = request->auto_reset,
                                    .for_signal = request->type == KFD_EVENT_SIGNAL,
                                    .age = 1};
    pthread_mutex_unlock(&event_lock);
    request->event_id = request->slot_index = request->trigger_data = id;
    request->page_offset = PLAIN_MEMORY_OFFSET;
    return id < KFD_EVENT_LIMIT ? 0 : ENOSPC;
}

int destroy_event(uint32_t id) {
    pthread_mutex_lock(&event_lock);
    event_with_id(id)->used = false;
    pthread_mutex_unlock(&event_lock);
    return 0;
}

int set_event(uint32_t id) {
    pthread_mutex_lock(&event_lock);
    event_with_id(id)->set = true;
    event_with_id(id)->age++;
    pthread_mutex_unlock(&event_lock);
    advance(&event_changes);
    return 0;
}

int reset_event(uint32_t id) {
    pthread_mutex_lock(&event_lock);
    event_with_id(id)->set = false;
    pthread_mutex_unlock(&event_lock);
    return 0;
}

/* The age that an event must leave for a wait to end. No event is ever of age 0. */
static uint64_t age_to_leave(const struct kfd_event_data *waited) {
    const struct event *event = event_with_id(waited->event_id);
    if (event->set) return 0;
    return event->for_signal && waited->last_age ? waited->last_age : event->age;
}

static bool wait_is_over(const struct kfd_wait_events *request, const uint64_t *ages) {
    uint32_t moved = 0;
    for (uint32_t i = 0; i < request->count; i++)
        moved += event_with_id(request->events[i].event_id)->age != ages[i];
    return request->wait_for_all ? moved == request->count : moved > 0;
}

static void consume(struct kfd_event_data *waited) {
    struct event *event = event_with_id(waited->event_id);
    if (event->auto_reset) event->set = false;
    if (event->for_signal && waited->last_age) waited->last_age = event->age;
}

int wait_for_events(struct kfd_wait_events *request) {
    if (request->count > 4 * KFD_EVENT_LIMIT) return EINVAL;
    uint64_t ages[request->count + 1], deadline = now_ns() + request->timeout_ms * 1000000ull;
    pthread_mutex_lock(&event_lock);
    for (uint32_t i = 0; i < request->count; i++) ages[i] = age_to_leave(&request->events[i]);
    pthread_mutex_unlock(&event_lock);
    run_queues(); /* What is awaited may be there already, while the GPU's thread sleeps. */
    for (;;) {
        uint32_t changes = __atomic_load_n(&event_changes, __ATOMIC_SEQ_CST);
        pthread_mutex_lock(&event_lock);
        bool over = wait_is_over(request, ages);
        for (uint32_t i = 0; over && i < request->count; i++) consume(&request->events[i]);
        pthread_mutex_unlock(&event_lock);
        uint64_t now = now_ns();
        request->result = over ? KFD_WAIT_COMPLETE : KFD_WAIT_TIMEOUT;
        if (over || now >= deadline) return 0;
        sleep_while(&event_changes, changes, deadline - now);
    }
}

void forget_events(void) {
    memset(events, 0, sizeof events);
    event_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}
