/* The threads that help with a launch. They start when they are first needed, and stay. */
#include "../emulator.h"

static struct {
    pthread_mutex_t lock;
    pthread_cond_t offered, finished;
    void (*work)(struct job *);
    struct job *job;
    u64 started, places, busy;
} helpers = {
    .lock = PTHREAD_MUTEX_INITIALIZER,
    .offered = PTHREAD_COND_INITIALIZER,
    .finished = PTHREAD_COND_INITIALIZER,
};

static void *help(void *driver) {
    ((const struct driver *)driver)->adopt_thread();
    pthread_mutex_lock(&helpers.lock);
    for (;;) {
        while (!helpers.places) pthread_cond_wait(&helpers.offered, &helpers.lock);
        helpers.places--;
        helpers.busy++;
        pthread_mutex_unlock(&helpers.lock);
        helpers.work(helpers.job);
        pthread_mutex_lock(&helpers.lock);
        if (!--helpers.busy) pthread_cond_signal(&helpers.finished);
    }
    return NULL;
}

/* Calls `work` on this thread, and on as many others as wake in time: at most `most` in all. */
void on_threads(const struct driver *driver, void (*work)(struct job *), struct job *job,
                u64 most) {
    u64 threads = most < (u64)driver->threads ? most : (u64)driver->threads;
    if (threads <= 1) return work(job);
    pthread_t thread;
    while (helpers.started < threads - 1 && !pthread_create(&thread, NULL, help, (void *)driver))
        helpers.started++;
    pthread_mutex_lock(&helpers.lock);
    helpers.work = work;
    helpers.job = job;
    helpers.places = threads - 1;
    pthread_mutex_unlock(&helpers.lock);
    pthread_cond_broadcast(&helpers.offered);
    work(job);
    pthread_mutex_lock(&helpers.lock);
    helpers.places = 0;
    while (helpers.busy) pthread_cond_wait(&helpers.finished, &helpers.lock);
    pthread_mutex_unlock(&helpers.lock);
}
