// Two threads count on one cache line.
// Cause: false-sharing count_hits
#include "common.h"

static _Alignas(128) long hits[32];

NOINLINE void *count_hits(void *arg) {
    long *own = &hits[(long)arg * (fixed ? 16 : 1)];
    for (int i = 0; i < 20000000; i++)
        __atomic_fetch_add(own, 1, __ATOMIC_RELAXED);
    return arg;
}

int main(int argc, char **argv) {
    fixed = argc > 1;
    in_threads(2, count_hits);
}
