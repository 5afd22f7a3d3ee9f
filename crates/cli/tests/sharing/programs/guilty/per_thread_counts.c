/* Four workers on two CPUs count into their own elements of one array. */
#include "../harness.h"
#include <pthread.h>

enum { WORKERS = 4 };
_Alignas(64) volatile long counts[WORKERS];

static void *worker(void *number)
{
    int id = (long)number;
    take_cpu(id % 2);
    while (until_overlapped(200))
        for (int i = 0; i < 2000; i++)
            counts[id]++;
    return NULL;
}

int main(void)
{
    pthread_t threads[WORKERS];
    for (long i = 0; i < WORKERS; i++)
        pthread_create(&threads[i], NULL, worker, (void *)i);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(threads[i], NULL);
}
