/* The increment is conditional, so its samples land where the two paths join. */
#include "../harness.h"
#include <stdlib.h>

enum { VALUES = 2000 };
static int values[VALUES];

__attribute__((noinline)) static void count_odd(int *matches, int worker)
{
    for (int i = 0; i < VALUES; i++)
        if (values[i] & 1)
            __atomic_fetch_add(&matches[worker], 1, __ATOMIC_RELAXED);
}

static void first(void *matches)
{
    while (until_overlapped(150))
        count_odd(matches, 0);
}

static void second(void *matches)
{
    while (until_overlapped(150))
        count_odd(matches, 1);
}

int main(void)
{
    for (int i = 0; i < VALUES; i++)
        values[i] = rand();
    run_pair(first, second, calloc(2, sizeof(int)));
}
