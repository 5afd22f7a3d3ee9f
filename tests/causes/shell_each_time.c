// A shell is started for each record, only to make a folder.
// Cause: kernel prepare_folder
#include "common.h"
#include <sys/stat.h>

static int failures;

NOINLINE void prepare_folder(void) { failures += (fixed ? mkdir(".", 0777) : system("test -d .")) != 0; }
NOINLINE void handle(void) { WORK(100) }

int main(int argc, char **argv) {
    fixed = argc > 1;
    for (int record = 0; record < 500; record++) {
        prepare_folder();
        handle();
    }
}
