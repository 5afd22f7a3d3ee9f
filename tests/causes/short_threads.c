// Most of the work is in threads that live for 200 microseconds.
// Cause: compute handle
#include "common.h"

NOINLINE void *handle(void *arg) {
    WORK(fixed ? 10 : 200)
    return arg;
}

NOINLINE void summarise(void) { WORK(70000) }

int main(int argc, char **argv) {
    fixed = argc > 1;
    for (int i = 0; i < 300; i++)
        in_threads(8, handle);
    summarise();
}
