// Readers take the lock for writing.
// Cause: lock find_route routes
#include "common.h"

static pthread_rwlock_t routes = PTHREAD_RWLOCK_INITIALIZER;

NOINLINE void find_route(void) {
    (fixed ? pthread_rwlock_rdlock : pthread_rwlock_wrlock)(&routes);
    WORK(300)
    pthread_rwlock_unlock(&routes);
    KEEP(0);
}

static void *worker(void *arg) {
    for (int i = 0; i < 400; i++)
        find_route();
    return arg;
}

int main(int argc, char **argv) {
    fixed = argc > 1;
    in_threads(4, worker);
}
