// As in Phoenix: one thread's last bins lie beside the next thread's first, and the picture is mostly saturated.
#include "common.h"
enum { BYTES = 3 << 16, ROUNDS = 2500 };
static alignas(128) struct { char before[24]; struct bins { APART int red[256], green[256], blue[256]; } of[2]; } all;
static unsigned char picture[BYTES];
static void *count(void *which) {
    struct bins *bins = &all.of[(long)which];
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < BYTES; i += 3) bins->red[picture[i]]++, bins->green[picture[i + 1]]++, bins->blue[picture[i + 2]]++;
    return 0;
}
int main(void) {
    uint64_t seed = 1;
    for (int i = 0; i < BYTES; i++) picture[i] = next_random(&seed) % 4 ? (i % 3 == 2 ? 255 - i % 4 : i % 4) : next_random(&seed);
    run_two(count, count);
}
