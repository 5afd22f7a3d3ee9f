/* Each thread has a lock to itself, but the two locks touch. The waiting is inside libc. */
#include "../harness.h"
#include <pthread.h>
#include <stdlib.h>

struct pools {
    pthread_mutex_t small_lock, large_lock;
};

static void use_small(void *argument)
{
    struct pools *pools = argument;
    while (until_overlapped(150))
        for (int i = 0; i < 500; i++) {
            pthread_mutex_lock(&pools->small_lock);
            pthread_mutex_unlock(&pools->small_lock);
        }
}

static void use_large(void *argument)
{
    struct pools *pools = argument;
    while (until_overlapped(150))
        for (int i = 0; i < 500; i++) {
            pthread_mutex_lock(&pools->large_lock);
            pthread_mutex_unlock(&pools->large_lock);
        }
}

int main(void)
{
    struct pools *pools = aligned_alloc(64, 128);
    *pools = (struct pools){ PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER };
    run_pair(use_small, use_large, pools);
}
