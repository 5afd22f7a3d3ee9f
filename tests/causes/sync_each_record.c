// Every record is flushed to the disk.
// Cause: wait commit
#include "common.h"

NOINLINE void commit(int file) {
    KEEP(write(file, "record\n", 7));
    if (!fixed)
        fsync(file);
    KEEP(0);
}

int main(int argc, char **argv) {
    fixed = argc > 1;
    int file = open("journal", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    unlink("journal");
    for (int i = 0; i < 400; i++) {
        WORK(20)
        commit(file);
    }
}
