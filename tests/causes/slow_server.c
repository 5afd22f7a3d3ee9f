// The client waits on a socket for a server that sleeps.
// Cause: wait query_backend
#include "common.h"
#include <sys/socket.h>

static int ends[2];

NOINLINE void query_backend(void) {
    if (!fixed)
        usleep(4000);
    KEEP(0);
}

static void *server(void *arg) {
    for (char byte; read(ends[1], &byte, 1) == 1;) {
        query_backend();
        KEEP(write(ends[1], &byte, 1));
    }
    return arg;
}

int main(int argc, char **argv) {
    fixed = argc > 1;
    socketpair(AF_UNIX, SOCK_STREAM, 0, ends);
    pthread_t thread;
    pthread_create(&thread, 0, server, 0);
    for (int i = 0; i < 100; i++) {
        char byte = 0;
        WORK(500)
        KEEP(write(ends[0], &byte, 1));
        KEEP(read(ends[0], &byte, 1));
    }
    close(ends[0]);
    pthread_join(thread, 0);
}
