// The configuration is opened again for every item.
// Cause: kernel read_config
#include "common.h"

NOINLINE void read_config(void) {
    char text[256];
    int file = open("/proc/self/stat", O_RDONLY);
    KEEP(read(file, text, sizeof text));
    close(file);
    KEEP(0);
}

NOINLINE void process(void) { WORK(1) }

int main(int argc, char **argv) {
    fixed = argc > 1;
    for (int i = 0; i < 100000; i++) {
        if (!fixed || i == 0)
            read_config();
        process();
    }
}
