// std::endl flushes every line.
// Cause: kernel write_row
#include "common.h"
#include <fstream>

NOINLINE void write_row(std::ofstream &out) {
    out << "row";
    fixed ? out << '\n' : out << std::endl;
    KEEP(0);
}

int main(int argc, char **) {
    fixed = argc > 1;
    std::ofstream out("rows");
    unlink("rows");
    for (int i = 0; i < 800000; i++)
        write_row(out);
}
