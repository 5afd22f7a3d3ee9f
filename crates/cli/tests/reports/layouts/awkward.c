#include <stddef.h>
#include <stdlib.h>
#include "ring.h"
struct Header { short kind, flags; };
// layout: begin
typedef struct Node {
    struct Header header;
    struct Node *next;
    int (*compare)(const void *, const void *);
    const char *const names[3];
    volatile unsigned dirty : 1, level : 5;
    union { int number; float ratio; };
    enum { RED, BLACK = -2 } colour;
    struct Range { long low, high; } range;
    double (*rows)[4];
    char grid[5][7];
    _Alignas(32) _Atomic long stamp;
    void (*handlers[3])(void);
    long double scale;
    long value;
} Node;
// layout: end
long total;
__attribute__((noinline)) Node *walk(Node *node, int steps) {
    long sum = 0;
    for (; steps; steps--, node = node->next) sum += node->value;
    total += sum;
    return node;
}
int main(void) {
    Node *all = aligned_alloc(64, (1 << 18) * sizeof *all);
    for (int i = 0; i < 1 << 18; i++) all[i].value = BLACK + all[i].range.low * 0;
    WALK_RING(all, 1 << 18, walk)
}
