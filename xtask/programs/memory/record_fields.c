// One thread reads a field of random records while another updates the next field. Records straddle lines.
#include "common.h"
enum { RECORDS = 2000 };
#ifdef PADDED
static alignas(128) struct { long price, cost; } prices[RECORDS];
static alignas(128) struct { long views; } counts[RECORDS];
#else
static struct record { long price, cost, views; } records[RECORDS];
#define prices records
#define counts records
#endif
static alignas(128) atomic_int done;
static void *quote(void *unused) {
    uint64_t seed = 1, total = 0;
    for (int i = 0; i < 40000000; i++) total += *(volatile long *)&prices[(next_random(&seed) + total) % RECORDS].price;
    done = 1;
    return (void *)total;
}
static void *view(void *unused) {
    for (uint64_t seed = 2; !atomic_load_explicit(&done, memory_order_relaxed);) counts[next_random(&seed) % RECORDS].views++;
    return 0;
}
int main(void) { run_two(quote, view); }
