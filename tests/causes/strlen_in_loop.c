// The loop's condition measures the text each time round.
// Cause: compute count_vowels
#include "common.h"

NOINLINE long count_vowels(char *text) {
    long count = 0;
    size_t length = strlen(text);
    for (size_t i = 0; i < (fixed ? length : strlen(text)); i++) {
        count += text[i] == 'e';
        KEEP(text);
    }
    return count;
}

NOINLINE void load(void) { WORK(100000) }

int main(int argc, char **argv) {
    fixed = argc > 1;
    load();
    char *text = calloc(20001, 1);
    memset(text, 'e', 20000);
    for (int i = 0; i < 150; i++)
        KEEP(count_vowels(text));
}
