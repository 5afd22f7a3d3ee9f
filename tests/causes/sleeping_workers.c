// Some worker is nearly always running, but each sleeps for most of its life.
// Cause: wait throttle
#include "common.h"

NOINLINE void throttle(void) {
    if (!fixed)
        usleep(9000);
    KEEP(0);
}

NOINLINE void transform(void) { WORK(700) }

static void *worker(void *arg) {
    for (int i = 0; i < 45; i++) {
        transform();
        throttle();
    }
    return arg;
}

int main(int argc, char **argv) {
    fixed = argc > 1;
    in_threads(12, worker);
}
