// As in Phoenix: each thread sums into its own argument block, and the blocks straddle lines.
#include "common.h"
typedef struct { char x, y; } point;
typedef struct { APART pthread_t tid; point *points; int count; long long sx, sy, sxx, syy, sxy; } sums;
enum { POINTS = 1 << 16, ROUNDS = 1500 };
static void *regress(void *untyped) {
    sums *args = untyped;
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < args->count; i++) {
            args->sx += args->points[i].x;
            args->sxx += args->points[i].x * args->points[i].x;
            args->sy += args->points[i].y;
            args->syy += args->points[i].y * args->points[i].y;
            args->sxy += args->points[i].x * args->points[i].y;
        }
    return 0;
}
int main(void) {
    point *points = malloc(POINTS * sizeof *points);
    for (int i = 0; i < POINTS; i++) points[i] = (point){ i % 100, i % 37 };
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
