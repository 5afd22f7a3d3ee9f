// Two threads update alternate elements of one table at random, so no single line gets many samples.
#include "common.h"
#ifndef SLOTS
#define SLOTS 16384
#endif
#ifdef PADDED
static _Alignas(128) long table[2][SLOTS];
#define AT(slot, who) table[who][slot]
#else
static _Alignas(128) long table[SLOTS][2];
#define AT(slot, who) table[slot][who]
#endif
static void *update(void *arg) {
    long who = (long)arg;
    uint64_t x = 88172645463325252u + who;
    for (long i = 0; i < 150000000; i++) {
        x = x * 6364136223846793005u + 1442695040888963407u;
        AT((x >> 40) % SLOTS, who) += i;
    }
    return 0;
}
int main(void) { run_two(update, update); return AT(0, 0) == 1; }
