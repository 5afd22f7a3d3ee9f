// Two counters in a heap block that is freed and allocated again each round. A few samples in free() touch the
// same bytes as both counters, while thousands show each thread on its own.
#include "common.h"
#ifdef PADDED
struct pair { atomic_int left; char gap[124]; atomic_int right; };
#else
struct pair { atomic_int left, right; };
#endif
static _Alignas(128) struct pair *_Atomic current;
static _Alignas(128) atomic_int started;
static _Alignas(128) atomic_int finished;
enum { ROUNDS = 10000, COUNTS = 3000 };
static void *lead(void *unused) {
    for (int round = 1; round <= ROUNDS; round++) {
        struct pair *p = malloc(sizeof *p);
        p->left = p->right = 0;
        current = p;
        started = round;
        for (int i = 0; i < COUNTS; i++) p->left++;
        while (finished != round) {}
        free(p);
    }
    return 0;
}
static void *follow(void *unused) {
    for (int round = 1; round <= ROUNDS; round++) {
        while (started != round) {}
        struct pair *p = current;
        for (int i = 0; i < COUNTS; i++) p->right++;
        finished = round;
    }
    return 0;
}
int main(void) { run_two(lead, follow); }
