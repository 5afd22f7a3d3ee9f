// The parent only waits for its child.
// Cause: compute encode
#include "common.h"

NOINLINE void encode(void) { WORK(fixed ? 50000 : 400000) }
NOINLINE void report(void) { WORK(50000) }

int main(int argc, char **argv) {
    fixed = argc > 1;
    if (fork() == 0) {
        encode();
        _exit(0);
    }
    wait(0);
    report();
}
