// A table that is probed at random: the key, the flags and the counter are far apart.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
// layout: begin
typedef struct {
    uint64_t key;
    char user[120];
    unsigned live : 1, admin : 1;
    union { uint32_t v4; uint8_t v6[16]; } peer;
    const char *headers[12];
    uint64_t hits;
} Session;
// layout: end
enum { COUNT = 1 << 16 };
__attribute__((noinline)) long touch(Session *table, long times) {
    uint64_t state = 1;
    long found = 0;
    while (times--) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        Session *session = &table[state >> 48];
        found += session->key + session->live + session->hits++;
    }
    return found;
}
int main(void) {
    Session *table = aligned_alloc(64, COUNT * sizeof *table);
    for (int i = 0; i < COUNT; i++) table[i] = (Session){.key = i, .live = 1};
    printf("%ld\n", touch(table, 60000000));
}
