/* One thread takes the even elements and the other the odd, so no single line stands out. */
#include "../harness.h"
#include <stdatomic.h>

enum { CELLS = 1024 };
_Alignas(64) atomic_long cells[CELLS];

static void sweep(int first)
{
    while (until_overlapped(500))
        for (int pass = 0; pass < 4; pass++)
            for (int i = first; i < CELLS; i += 2)
                cells[i]++;
}

static void even(void *unused)
{
    sweep(0);
}

static void odd(void *unused)
{
    sweep(1);
}

int main(void)
{
    run_pair(even, odd, 0);
}
