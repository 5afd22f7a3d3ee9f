// Every step loads from a table, but the table is in the first cache.
// Cause: compute checksum
#include "common.h"

static uint32_t table[256];
static unsigned char block[8192];

NOINLINE uint32_t checksum(uint32_t sum) {
    for (size_t i = 0; i < sizeof block; i += fixed ? 8 : 1)
        sum = table[(sum ^ block[i]) & 255] ^ sum >> 8;
    return sum;
}

int main(int argc, char **argv) {
    fixed = argc > 1;
    uint64_t state = 1;
    for (int i = 0; i < 256; i++)
        table[i] = next_random(&state);
    uint32_t sum = 1;
    for (int i = 0; i < 25000; i++)
        block[i & 8191] = sum = checksum(sum);
    KEEP(sum);
}
