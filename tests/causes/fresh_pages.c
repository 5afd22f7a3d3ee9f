// A new buffer is mapped for every frame, and each of its pages faults.
// Cause: kernel fill_frame
#include "common.h"

enum { SIZE = 1 << 20 };

NOINLINE void fill_frame(void) {
    static char *frame;
    if (!frame)
        frame = mmap(0, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int at = 0; at < SIZE; at += 4096)
        frame[at] = 1;
    if (!fixed) {
        munmap(frame, SIZE);
        frame = 0;
    }
}

NOINLINE void encode_frame(void) { WORK(50) }

int main(int argc, char **argv) {
    fixed = argc > 1;
    for (int i = 0; i < 1500; i++) {
        fill_frame();
        encode_frame();
    }
}
