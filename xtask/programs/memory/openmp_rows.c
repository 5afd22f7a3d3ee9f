// A cyclic schedule gives neighbouring elements of the result to different threads.
#include <stdlib.h>
#ifdef PADDED
#define CHUNK 256
#else
#define CHUNK 1
#endif
enum { ROWS = 512, COLUMNS = 16, ROUNDS = 60000 };
static _Alignas(128) double matrix[ROWS][COLUMNS], vector[COLUMNS], result[ROWS];
int main(void) {
    for (int i = 0; i < ROWS; i++) matrix[i][i % COLUMNS] = vector[i % COLUMNS] = i;
#pragma omp parallel num_threads(2)
    for (int round = 0; round < ROUNDS; round++) {
#pragma omp for schedule(static, CHUNK) nowait
        for (int i = 0; i < ROWS; i++)
            for (int j = 0; j < COLUMNS; j++) result[i] += matrix[i][j] * vector[j];
    }
    return result[1] < 0;
}
