// Links `count` objects into a ring in a scattered order, and walks it for a third of a second of CPU.
#include <time.h>
#define WALK_RING(all, count, walk)                                                          \
    for (unsigned long i = 0; i < (count); i++)                                              \
        (all)[i].next = &(all)[(i * 1664525 + 1013904223) % (count)];                        \
    __typeof__(&(all)[0]) at = &(all)[0];                                                    \
    for (clock_t end = clock() + CLOCKS_PER_SEC / 3; clock() < end;) at = walk(at, 50000);
