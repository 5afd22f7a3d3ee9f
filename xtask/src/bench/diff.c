// Four functions of unlike kinds, run in turn. The argument is `parse`'s work, in percent.
#include <stdlib.h>

#define FUNCTION __attribute__((noinline)) unsigned long
#define KEEP(value) __asm__ volatile("" : "+r"(value))

static unsigned table[1 << 12];

FUNCTION parse(unsigned long state, long steps) {
    while (steps--) {
        state = state * 6364136223846793005ul + 1;
        KEEP(state);
    }
    return state;
}

FUNCTION look_up(unsigned long state, long steps) {
    while (steps--) state = state * 31 + table[state >> 7 & 4095]++;
    return state;
}

FUNCTION divide(unsigned long state, long steps) {
    while (steps--) state = state / (steps | 3) + 0x123456789abcdef;
    return state;
}

FUNCTION scan(unsigned long state, long steps) {
    while (steps--) {
        state += table[steps & 4095] ^ steps;
        KEEP(state);
    }
    return state;
}

int main(int count, char **words) {
    long percent = count > 1 ? atol(words[1]) : 100;
    unsigned long state = 1;
    for (int round = 0; round < 200; round++) {
        state = parse(state, 15000 * percent + state % 9973);
        state = look_up(state, 200000);
        state = divide(state, 150000);
        state = scan(state, 1000000);
    }
    return state == 0;
}
