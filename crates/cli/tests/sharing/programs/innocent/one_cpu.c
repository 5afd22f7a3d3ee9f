/* Neighbouring counters, but the threads share a CPU and so a cache. */
#include "../harness.h"

_Alignas(64) volatile long counts[2];

static void count(int side)
{
    take_cpu(0);
    while (until_run(100))
        for (int i = 0; i < 100000; i++)
            counts[side]++;
}

static void first(void *unused)
{
    count(0);
}

static void second(void *unused)
{
    count(1);
}

int main(void)
{
    run_pair(first, second, 0);
}
