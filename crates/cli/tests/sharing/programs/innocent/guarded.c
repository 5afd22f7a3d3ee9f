/* A queue's lock and the fields that it guards, which belong on one line. */
#include "../harness.h"
#include <pthread.h>

_Alignas(64) struct {
    pthread_spinlock_t lock;
    long head, tail;
} queue;

static void produce(void *unused)
{
    while (until_overlapped(200))
        for (int i = 0; i < 200; i++) {
            pthread_spin_lock(&queue.lock);
            queue.tail++;
            pthread_spin_unlock(&queue.lock);
        }
}

static void consume(void *unused)
{
    while (until_overlapped(200))
        for (int i = 0; i < 200; i++) {
            pthread_spin_lock(&queue.lock);
            queue.head += queue.head < queue.tail;
            pthread_spin_unlock(&queue.lock);
        }
}

int main(void)
{
    pthread_spin_init(&queue.lock, PTHREAD_PROCESS_PRIVATE);
    run_pair(produce, consume, 0);
}
