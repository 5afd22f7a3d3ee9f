// The contended store retires at once; the thread stalls later, on stores to its own buffer, when the queue fills.
#include "common.h"
static struct { _Alignas(128) volatile long left; APART volatile long right; } cursor;
__attribute__((noinline)) static void fill(volatile long *out, long v) { for (int k = 0; k < 40; k++) out[k] = v; }
static void *emit(void *which) {
    volatile long *mine = which ? &cursor.right : &cursor.left, record[40];
    for (long i = 0; i < 20000000; i++) { *mine = i; fill(record, i); }
    return 0;
}
int main(void) { run_two(emit, emit); }
