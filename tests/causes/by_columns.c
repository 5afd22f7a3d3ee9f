// A matrix is summed down its columns.
// Cause: memory total
#include "common.h"

enum { N = 4096 };
static int matrix[N][N];

NOINLINE long total(void) {
    long sum = 0;
    if (fixed)
        for (int row = 0; row < N; row++)
            for (int column = 0; column < N; column++)
                sum += matrix[row][column];
    else
        for (int column = 0; column < N; column++)
            for (int row = 0; row < N; row++)
                sum += matrix[row][column];
    return sum;
}

int main(int argc, char **argv) {
    fixed = argc > 1;
    memset(matrix, 1, sizeof matrix);
    for (int i = 0; i < 6; i++) {
        KEEP(matrix);
        KEEP(total());
    }
}
