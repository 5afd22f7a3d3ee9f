// Output goes to the kernel a byte at a time.
// Cause: kernel emit
#include "common.h"

NOINLINE void emit(int file, const char *row, size_t length) {
    for (size_t at = 0, step = fixed ? length : 1; at < length; at += step)
        KEEP(write(file, row + at, step));
}

NOINLINE void format_row(void) { WORK(5) }

int main(int argc, char **argv) {
    fixed = argc > 1;
    int file = open("rows", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    unlink("rows");
    char row[50] = {0};
    for (int i = 0; i < 15000; i++) {
        format_row();
        emit(file, row, sizeof row);
    }
}
