/* A struct of per-thread arrays on the heap. Only the index says which array is meant. */
#include "../harness.h"
#include <stdlib.h>

struct cache_stats {
    volatile long hits[2], misses[2];
};

__attribute__((noinline)) static void miss(struct cache_stats *stats, int worker)
{
    for (int i = 0; i < 2000; i++)
        stats->misses[worker]++;
}

static void first(void *stats)
{
    while (until_overlapped(150))
        miss(stats, 0);
}

static void second(void *stats)
{
    while (until_overlapped(150))
        miss(stats, 1);
}

int main(void)
{
    run_pair(first, second, calloc(1, sizeof(struct cache_stats)));
}
