// Each thread has its own field, but both take one lock for it: padding gains nothing.
#include "common.h"
static alignas(128) struct { pthread_spinlock_t lock; APART long pushed; APART long popped; } queue;
static void *use(void *which) {
    for (int i = 0; i < 10000000; i++) {
        pthread_spin_lock(&queue.lock);
        ++*(which ? &queue.popped : &queue.pushed);
        pthread_spin_unlock(&queue.lock);
    }
    return 0;
}
int main(void) { pthread_spin_init(&queue.lock, 0); run_two(use, use); }
