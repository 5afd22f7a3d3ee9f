/* After a fork, the same address is a different line in each process. */
#include "../harness.h"
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

_Alignas(64) atomic_long counts[2];

int main(void)
{
    int side = fork() == 0;
    take_cpu(side);
    while (until_overlapped(150))
        for (int i = 0; i < 1000; i++)
            counts[side]++;
    wait(NULL);
}
