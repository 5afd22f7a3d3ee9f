/* A busy counter lies beside one that another thread touches a few thousand times a second. */
#include "../harness.h"
#include <stdatomic.h>

_Alignas(64) struct {
    atomic_long packets, errors;
} stats;

static void forward(void *unused)
{
    while (until_overlapped(300))
        for (int i = 0; i < 1000; i++)
            stats.packets++;
}

static void verify(void *unused)
{
    while (until_overlapped(300)) {
        compute(1, 30000);
        stats.errors++;
    }
}

int main(void)
{
    run_pair(forward, verify, 0);
}
