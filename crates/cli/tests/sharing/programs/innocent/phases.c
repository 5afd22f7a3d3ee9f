/* Both threads are always busy, but only one at a time is in the phase that uses the line. */
#include "../harness.h"
#include <time.h>

_Alignas(64) volatile long totals[2];

static int whose_phase(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_nsec / 2000000 % 2;
}

static void work(int side)
{
    while (until_overlapped(200)) {
        if (whose_phase() != side)
            compute(side, 2000);
        else
            for (int i = 0; i < 2000; i++)
                totals[side]++;
    }
}

static void first(void *unused)
{
    work(0);
}

static void second(void *unused)
{
    work(1);
}

int main(void)
{
    run_pair(first, second, 0);
}
