// As in Phoenix: each thread sums into its own argument block, and the blocks straddle lines.
#include "common.h"
// The sums stay in memory, since a char may be any of their bytes.
typedef char point[2];
typedef struct { APART pthread_t tid; point *points; int count; long long sx, sy, sxx, syy, sxy; } sums;
enum { POINTS = 1 << 16, ROUNDS = 1500 };
static char x(sums *args, int i) { return *((char *)args->points + 2 * i); }
static char y(sums *args, int i) { return *((char *)args->points + 2 * i + 1); }
static void *regress(void *untyped) {
    sums *args = untyped;
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < args->count; i++) {
            args->sx += x(args, i);
            args->sxx += x(args, i) * x(args, i);
            args->sy += y(args, i);
            args->syy += y(args, i) * y(args, i);
            args->sxy += x(args, i) * y(args, i);
        }
    return 0;
}
int main(void) {
    point *points = malloc(POINTS * sizeof *points);
    for (int i = 0; i < POINTS; i++) points[i][0] = i % 100, points[i][1] = i % 37;
    // Where malloc would put them: aligned to 16 bytes, and not to a line.
    char *block = memset(aligned_alloc(128, 512), 0, 512);
    sums *all = (sums *)(block + (alignof(sums) > 16 ? 0 : 32));
    for (int t = 0; t < 2; t++) {
        all[t].points = points, all[t].count = POINTS;
        all[t].tid = start(t, regress, &all[t]);
    }
    for (int t = 0; t < 2; t++) pthread_join(all[t].tid, 0);
    return all[0].sxy != all[1].sxy;
}
