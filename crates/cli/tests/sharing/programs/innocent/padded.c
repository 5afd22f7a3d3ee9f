/* Two counters, each on a line of its own. */
#include "../harness.h"
#include <stdatomic.h>

struct {
    _Alignas(64) atomic_long rx;
    _Alignas(64) atomic_long tx;
} stats;

static void count(atomic_long *counter)
{
    while (until_overlapped(150))
        for (int i = 0; i < 1000; i++)
            atomic_fetch_add(counter, 1);
}

static void receive(void *unused)
{
    count(&stats.rx);
}

static void transmit(void *unused)
{
    count(&stats.tx);
}

int main(void)
{
    run_pair(receive, transmit, 0);
}
