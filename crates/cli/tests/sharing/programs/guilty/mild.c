/* Mostly real work, with a few percent of the time lost to two progress counters. */
#include "../harness.h"
#include <stdatomic.h>

_Alignas(64) struct {
    atomic_long parsed, hashed;
} progress;

static void work(atomic_long *done)
{
    unsigned long state = (unsigned long)done;
    while (until_overlapped(500))
        for (int i = 0; i < 50; i++) {
            state = compute(state, 200 + state % 400);
            atomic_fetch_add(done, 1);
        }
}

static void parse(void *unused)
{
    work(&progress.parsed);
}

static void hash(void *unused)
{
    work(&progress.hashed);
}

int main(void)
{
    run_pair(parse, hash, 0);
}
