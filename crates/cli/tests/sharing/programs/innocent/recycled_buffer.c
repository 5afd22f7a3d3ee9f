/* A pool hands the same block to one thread and then to the other, which uses another field. */
#include "../harness.h"
#include <stdatomic.h>
#include <stdlib.h>

struct block {
    volatile long fields[8];
};

static _Alignas(64) _Atomic(struct block *) pool;

static void work(int field)
{
    while (until_overlapped(250)) {
        struct block *block = atomic_exchange(&pool, NULL);
        for (int batch = 0; block && batch < 200; batch++) {
            until_overlapped(250);
            for (int i = 0; i < 10000; i++)
                block->fields[field]++;
        }
        if (block)
            pool = block;
        compute(field, 50000);
    }
}

static void first(void *unused)
{
    work(0);
}

static void second(void *unused)
{
    work(3);
}

int main(void)
{
    pool = aligned_alloc(64, sizeof(struct block));
    run_pair(first, second, 0);
}
