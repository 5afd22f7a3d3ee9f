// Each request sleeps before it goes on, while a heartbeat sleeps too.
// Cause: wait back_off
#include "common.h"

static void *heartbeat(void *arg) {
    for (;;)
        usleep(50000);
    return arg;
}

NOINLINE void back_off(void) {
    if (!fixed)
        usleep(3000);
    KEEP(0);
}

NOINLINE void parse(void) { WORK(1000) }

int main(int argc, char **argv) {
    fixed = argc > 1;
    pthread_t thread;
    pthread_create(&thread, 0, heartbeat, 0);
    for (int i = 0; i < 120; i++) {
        parse();
        back_off();
    }
}
