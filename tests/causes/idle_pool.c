// A pool waits for work and a heartbeat sleeps, and neither holds anything up.
// Cause: compute render
#include "common.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static volatile int is_done;

static void *pool_worker(void *arg) {
    pthread_mutex_lock(&mutex);
    while (!is_done)
        pthread_cond_wait(&has_work, &mutex);
    pthread_mutex_unlock(&mutex);
    return arg;
}

static void *heartbeat(void *arg) {
    while (!is_done)
        usleep(10000);
    return arg;
}

NOINLINE void render(void) { WORK(fixed ? 50000 : 400000) }

int main(int argc, char **argv) {
    fixed = argc > 1;
    pthread_t threads[9];
    for (int i = 0; i < 9; i++)
        pthread_create(&threads[i], 0, i ? pool_worker : heartbeat, 0);
    render();
    pthread_mutex_lock(&mutex);
    is_done = 1;
    pthread_cond_broadcast(&has_work);
    pthread_mutex_unlock(&mutex);
    for (int i = 0; i < 9; i++)
        pthread_join(threads[i], 0);
}
