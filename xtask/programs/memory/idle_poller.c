// A thread with nothing to do polls a flag beside a counter that the worker bumps now and then.
// The program ends no sooner when padded.
#include "common.h"
static struct { _Alignas(128) atomic_int stop; APART atomic_long batches; } control;
static void *work(void *unused) {
    uint64_t x = 1;
    for (long b = 0; b < 150000; b++) {
        for (int i = 0; i < 2000; i++) { x = x * 6364136223846793005u + 1; __asm__ volatile("" : "+r"(x)); }
        control.batches++;
    }
    control.stop = 1;
    return (void *)x;
}
static void *poll_flag(void *unused) { while (!control.stop) {} return 0; }
int main(void) { run_two(work, poll_flag); }
