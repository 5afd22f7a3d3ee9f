// Threads queue on a mutex that is held across a sleep.
// Cause: lock append journal.lock
#include "common.h"

static struct {
    long entries;
    pthread_mutex_t lock;
} journal = {0, PTHREAD_MUTEX_INITIALIZER};

NOINLINE void append(void) {
    if (fixed)
        usleep(1000);
    pthread_mutex_lock(&journal.lock);
    if (!fixed)
        usleep(1000);
    journal.entries++;
    pthread_mutex_unlock(&journal.lock);
    KEEP(0);
}

static void *worker(void *arg) {
    for (int i = 0; i < 100; i++) {
        WORK(100)
        append();
    }
    return arg;
}

int main(int argc, char **argv) {
    fixed = argc > 1;
    in_threads(4, worker);
}
