// The threads are confined to one CPU.
// Cause: cpu-starved solve
#include "common.h"

NOINLINE void *solve(void *arg) {
    WORK(120000)
    return arg;
}

int main(int argc, char **argv) {
    fixed = argc > 1;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    if (!fixed)
        sched_setaffinity(0, sizeof one, &one);
    in_threads(4, solve);
}
