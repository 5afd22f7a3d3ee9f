/* Two processes map one file at different addresses, and each updates its own field. */
#define _GNU_SOURCE
#include "../harness.h"
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

struct scoreboard {
    atomic_long parent_jobs, child_jobs;
};

static struct scoreboard *attach(int file)
{
    return mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
}

int main(void)
{
    int file = memfd_create("scoreboard", 0);
    if (ftruncate(file, 4096))
        return 1;
    struct scoreboard *board = attach(file);
    if (fork() == 0) {
        take_cpu(1);
        board = attach(file);
        while (until_overlapped(150))
            for (int i = 0; i < 1000; i++)
                board->child_jobs++;
        return 0;
    }
    take_cpu(0);
    while (until_overlapped(150))
        for (int i = 0; i < 1000; i++)
            board->parent_jobs++;
    wait(NULL);
}
