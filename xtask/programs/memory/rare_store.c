// A busy thread posts its progress with one plain store, beside a setting that the other reads all the time.
// The store never holds its thread up, so the timer never lands on it.
#include "common.h"
static struct { _Alignas(128) volatile long scale; APART volatile long progress; } job = {3};
static _Alignas(128) atomic_int done;
static void *compute(void *unused) {
    uint64_t x = 1;
    for (long step = 0; !atomic_load_explicit(&done, memory_order_relaxed); step++) {
        for (int i = 0; i < 200; i++) { x = x * 6364136223846793005u + 1; __asm__ volatile("" : "+r"(x)); }
        job.progress = step;
    }
    return (void *)x;
}
static void *sum(void *unused) {
    long total = 0;
    for (long i = 0; i < 800000000; i++) total += job.scale * i;
    done = 1;
    return (void *)total;
}
int main(void) { run_two(compute, sum); }
