// Each thread's seed for rand_r is an element of one array, and only the C library touches it.
#include "common.h"
static alignas(128) struct { APART unsigned value; } seeds[2];
static void *throw_darts(void *which) {
    long inside = 0;
    for (int i = 0; i < 40000000; i++) {
        double x = rand_r(&seeds[(long)which].value) / (double)RAND_MAX, y = rand_r(&seeds[(long)which].value) / (double)RAND_MAX;
        inside += x * x + y * y < 1;
    }
    return (void *)inside;
}
int main(void) { run_two(throw_darts, throw_darts); }
