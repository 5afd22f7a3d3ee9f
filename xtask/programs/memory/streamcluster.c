// As in PARSEC: each thread's costs are padded to a line, but the program takes a line to be 32 bytes.
#include "common.h"
#ifdef PADDED
#define CACHE_LINE 128
#else
#define CACHE_LINE 32
#endif
enum { POINTS = 4096, DIMENSIONS = 4, CENTRES = 4, ROUNDS = 15000, STRIDE = CACHE_LINE / sizeof(double) };
static float points[POINTS][DIMENSIONS];
static int centre_of[POINTS];
static double *work;
static void *gain(void *which) {
    double *lower = &work[(long)which * STRIDE];
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < POINTS; i++) {
            float distance = 0;
            for (int d = 0; d < DIMENSIONS; d++) distance += (points[i][d] - points[round % POINTS][d]) * (points[i][d] - points[round % POINTS][d]);
            lower[centre_of[i]] += distance;
        }
    return 0;
}
int main(void) {
    uint64_t seed = 1;
    for (int i = 0; i < POINTS; i++) centre_of[i] = next_random(&seed) % CENTRES, points[i][i % DIMENSIONS] = i;
    work = memset(aligned_alloc(128, 256), 0, 256);
    run_two(gain, gain);
}
