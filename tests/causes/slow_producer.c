// The consumer waits on a pipe for a producer that computes.
// Cause: compute produce
#include "common.h"

NOINLINE void produce(int out) {
    WORK(fixed ? 200 : 2000)
    KEEP(write(out, "x", 1));
}

NOINLINE void consume(void) { WORK(300) }

int main(int argc, char **argv) {
    fixed = argc > 1;
    int ends[2];
    KEEP(pipe(ends));
    if (fork() == 0) {
        for (int i = 0; i < 200; i++)
            produce(ends[1]);
        _exit(0);
    }
    close(ends[1]);
    for (char byte; read(ends[0], &byte, 1) == 1;)
        consume();
    wait(0);
}
