// Threads that live for less than two sampling periods, as in a fork-join loop without a pool.
#include "common.h"
static struct { _Alignas(128) atomic_int left; APART atomic_int right; } tally;
static void *count(void *which) {
    atomic_int *n = which ? &tally.right : &tally.left;
    for (int i = 0; i < 80000; i++) atomic_fetch_add(n, 1);
    return 0;
}
int main(void) { for (int round = 0; round < 500; round++) run_two(count, count); }
