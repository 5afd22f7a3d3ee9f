/* A sender and a receiver each keep a count, side by side. */
#include "../harness.h"
#include <stdatomic.h>

_Alignas(64) struct {
    atomic_long rx, tx;
} stats;

static void receive(void *unused)
{
    while (until_overlapped(150))
        for (int i = 0; i < 1000; i++)
            atomic_fetch_add(&stats.rx, 1);
}

static void transmit(void *unused)
{
    while (until_overlapped(150))
        for (int i = 0; i < 1000; i++)
            atomic_fetch_add(&stats.tx, 1);
}

int main(void)
{
    run_pair(receive, transmit, 0);
}
