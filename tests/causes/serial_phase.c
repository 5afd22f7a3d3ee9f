// The parallel phase burns more CPU time, but the serial one takes longer.
// Cause: compute prepare
#include "common.h"

NOINLINE void prepare(void) { WORK(fixed ? 30000 : 330000) }

NOINLINE void *crunch(void *arg) {
    WORK(220000)
    return arg;
}

int main(int argc, char **argv) {
    fixed = argc > 1;
    prepare();
    in_threads(2, crunch);
}
