/* The same short turns, but the idle thread spins, so both are always on a CPU. */
#include "../harness.h"
#include <stdatomic.h>

_Alignas(64) volatile long scores[8];
_Alignas(64) atomic_int turn;

static void play(int side)
{
    while (until_overlapped(200)) {
        for (int spins = 0; turn != side && spins < 2000; spins++) {
        }
        if (turn == side) {
            for (int i = 0; i < 30000; i++)
                scores[side]++;
            turn = !side;
        }
    }
}

static void first(void *unused)
{
    play(0);
}

static void second(void *unused)
{
    play(1);
}

int main(void)
{
    run_pair(first, second, 0);
}
