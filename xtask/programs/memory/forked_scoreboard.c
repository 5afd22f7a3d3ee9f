// Two processes count in neighbouring slots of a shared mapping.
#include "common.h"
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
struct slot { APART atomic_long requests; };
static void *serve(void *slot) {
    for (int i = 0; i < 25000000; i++) ((struct slot *)slot)->requests++;
    return 0;
}
int main(void) {
    struct slot *slots = mmap(0, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int is_child = !fork();
    pthread_join(start(is_child, serve, &slots[is_child]), 0);
    if (!is_child) wait(0);
}
