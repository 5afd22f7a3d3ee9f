/* The threads hand over with semaphores, in turns far shorter than the sampling period. */
#include "../harness.h"
#include <semaphore.h>

enum { TURNS = 600 };
_Alignas(64) volatile long scores[2];
_Alignas(64) sem_t turn[2];

static void play(int side)
{
    for (int round = 0; round < TURNS; round++) {
        sem_wait(&turn[side]);
        for (int i = 0; i < 60000; i++)
            scores[side]++;
        sem_post(&turn[!side]);
    }
}

static void first(void *unused)
{
    play(0);
}

static void second(void *unused)
{
    play(1);
}

int main(void)
{
    sem_init(&turn[0], 0, 1);
    sem_init(&turn[1], 0, 0);
    run_pair(first, second, 0);
}
