// One worker has far more to do, and the others wait at a barrier.
// Cause: compute merge
#include "common.h"

static pthread_barrier_t barrier;

NOINLINE void filter(void) { WORK(1000) }
NOINLINE void merge(void) { WORK(fixed ? 200 : 4000) }

static void *worker(void *arg) {
    for (int round = 0; round < 80; round++) {
        filter();
        if (arg == 0)
            merge();
        pthread_barrier_wait(&barrier);
    }
    return 0;
}

int main(int argc, char **argv) {
    fixed = argc > 1;
    pthread_barrier_init(&barrier, 0, 2);
    in_threads(2, worker);
}
