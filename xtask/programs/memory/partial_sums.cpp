// Threads keep their running totals in neighbouring elements of a vector.
#include "common.h"
#include <vector>
struct Partial { APART double sum = 0; long count = 0; };
static std::vector<Partial> partials(8);
static std::vector<double> values(4096, 1.5);
static void *add(void *which) {
    // The two are in one line, wherever the vector starts.
    size_t first = (uintptr_t)partials.data() % 64 == 48;
    Partial &own = partials[first + (long)which];
    for (int round = 0; round < 40000; round++)
        for (double &value : values) { own.sum += value; own.count++; asm volatile("" ::: "memory"); }
    return nullptr;
}
int main() { run_two(add, add); }
