// Each worker announces its state in one byte of an array, around each piece of work.
#include "common.h"
static alignas(128) struct { APART atomic_char value; } state[2];
static void *work(void *which) {
    uint64_t seed = 1;
    for (int job = 0; job < 6000000; job++) {
        state[(long)which].value = 1;
        for (int i = 0; i < 20; i++) { next_random(&seed); __asm__ volatile("" : "+r"(seed)); }
        state[(long)which].value = 0;
    }
    return (void *)seed;
}
int main(void) { run_two(work, work); }
