/* A setting that never changes lies beside a busy counter, on the heap. */
#include "../harness.h"
#include <stdlib.h>

struct server {
    volatile long requests;
    volatile long limit;
};

__attribute__((noinline)) static void count_batch(struct server *server)
{
    for (int i = 0; i < 2000; i++)
        server->requests++;
}

__attribute__((noinline)) static long check_batch(struct server *server)
{
    long over = 0;
    for (int i = 0; i < 2000; i++)
        over += i > server->limit;
    return over;
}

static void serve(void *server)
{
    while (until_overlapped(150))
        count_batch(server);
}

static void police(void *server)
{
    volatile long over = 0;
    while (until_overlapped(150))
        over += check_batch(server);
}

int main(void)
{
    struct server *server = aligned_alloc(64, 64);
    *server = (struct server){ .limit = 1000 };
    run_pair(serve, police, server);
}
