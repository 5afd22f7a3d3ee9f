// A consumer spins on a counter while the producer sleeps between items.
// Cause: wait await_item
#include "common.h"
#include <stdatomic.h>

static atomic_int produced;

NOINLINE void fetch(void) { usleep(fixed ? 500 : 8000); }

NOINLINE void await_item(int item) {
    while (produced <= item) {}
}

static void *stage(void *is_consumer) {
    for (int item = 0; item < 100; item++) {
        if (is_consumer) {
            await_item(item);
            WORK(200)
        } else {
            fetch();
            produced++;
        }
    }
    return 0;
}

int main(int argc, char **argv) {
    fixed = argc > 1;
    in_threads(2, stage);
}
