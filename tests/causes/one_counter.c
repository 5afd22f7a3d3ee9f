// Two threads add to one atomic counter.
// Cause: true-sharing count_events events
#include "common.h"

static _Alignas(128) long events;

NOINLINE void *count_events(void *arg) {
    long own = 0, *counter = fixed ? &own : &events;
    for (int i = 0; i < 20000000; i++)
        __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
    return arg;
}

int main(int argc, char **argv) {
    fixed = argc > 1;
    in_threads(2, count_events);
}
