// Each step polls a descriptor that is never ready, with a timeout.
// Cause: wait check_for_commands
#include "common.h"

NOINLINE void check_for_commands(int input) {
    struct pollfd wanted = {input, POLLIN, 0};
    KEEP(poll(&wanted, 1, fixed ? 0 : 5));
}

NOINLINE void step(void) { WORK(1000) }

int main(int argc, char **argv) {
    fixed = argc > 1;
    int ends[2];
    KEEP(pipe(ends));
    for (int i = 0; i < 80; i++) {
        step();
        check_for_commands(ends[0]);
    }
}
