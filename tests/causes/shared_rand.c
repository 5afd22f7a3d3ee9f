// Two threads draw from the C library's one generator, which has a lock.
// Cause: lock simulate
#include "common.h"

NOINLINE void *simulate(void *arg) {
    unsigned seed = (long)arg;
    long heads = 0;
    for (int toss = 0; toss < 12000000; toss++)
        heads += (fixed ? rand_r(&seed) : rand()) & 1;
    return (void *)heads;
}

int main(int argc, char **argv) {
    fixed = argc > 1;
    in_threads(2, simulate);
}
