// Each thread accumulates into its own element of a vector of small structs.
#include "../harness.h"
#include <thread>
#include <vector>

struct Partial {
    volatile double sum = 0;
};

static void integrate(std::vector<Partial> &partials, int id)
{
    take_cpu(id);
    while (until_overlapped(150))
        for (int step = 0; step < 1000; step++)
            partials[id].sum = partials[id].sum + step * 0.5;
}

int main()
{
    // The allocator aligns to 16 bytes, so these two are always on one line.
    std::vector<Partial> partials(2);
    std::thread first(integrate, std::ref(partials), 0), second(integrate, std::ref(partials), 1);
    first.join();
    second.join();
}
