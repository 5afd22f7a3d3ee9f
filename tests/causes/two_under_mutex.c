// Only two threads, so the holder and the waiter have equal time.
// Cause: lock update state_lock
#include "common.h"

static pthread_mutex_t state_lock = PTHREAD_MUTEX_INITIALIZER;

NOINLINE void derive(void) { WORK(1000) }

NOINLINE void update(void) {
    if (fixed)
        derive();
    pthread_mutex_lock(&state_lock);
    if (!fixed)
        derive();
    pthread_mutex_unlock(&state_lock);
    KEEP(0);
}

static void *worker(void *arg) {
    for (int i = 0; i < 200; i++) {
        WORK(100)
        update();
    }
    return arg;
}

int main(int argc, char **argv) {
    fixed = argc > 1;
    in_threads(2, worker);
}
