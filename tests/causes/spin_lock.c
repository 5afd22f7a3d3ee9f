// Nobody blocks: the waiter spins.
// Cause: lock account ledger_lock
#include "common.h"

static pthread_spinlock_t ledger_lock;

NOINLINE void audit(void) { WORK(40) }

NOINLINE void account(void) {
    if (fixed)
        audit();
    pthread_spin_lock(&ledger_lock);
    if (!fixed)
        audit();
    pthread_spin_unlock(&ledger_lock);
    KEEP(0);
}

static void *worker(void *arg) {
    for (int i = 0; i < 5000; i++) {
        WORK(2)
        account();
    }
    return arg;
}

int main(int argc, char **argv) {
    fixed = argc > 1;
    pthread_spin_init(&ledger_lock, 0);
    in_threads(2, worker);
}
