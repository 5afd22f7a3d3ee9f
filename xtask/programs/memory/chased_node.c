// One thread follows a ring's links while the other counts hits in the same nodes: the load overwrites its own address.
#include "common.h"
enum { NODES = 4 };
static struct node { _Alignas(128) struct node *volatile next; APART atomic_long hits; } ring[NODES];
static _Alignas(128) atomic_int done;
static void *follow(void *unused) {
    struct node *p = ring;
    for (long i = 0; i < 20000000; i++) p = p->next;
    done = 1;
    return p;
}
static void *count(void *unused) {
    for (unsigned i = 0; !atomic_load_explicit(&done, memory_order_relaxed); i++) ring[i % NODES].hits++;
    return 0;
}
int main(void) {
    for (int i = 0; i < NODES; i++) ring[i].next = &ring[(i + 1) % NODES];
    run_two(follow, count);
}
