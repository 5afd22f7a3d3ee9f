// Each thread has a mutex of its own, and the two lie in one line.
#include "common.h"
static alignas(128) struct pool { APART pthread_mutex_t lock; } pools[2];
static void *take(void *which) {
    long taken = 0;
    for (int i = 0; i < 12000000; i++) {
        pthread_mutex_lock(&pools[(long)which].lock);
        taken++;
        pthread_mutex_unlock(&pools[(long)which].lock);
    }
    return (void *)taken;
}
int main(void) { run_two(take, take); }
