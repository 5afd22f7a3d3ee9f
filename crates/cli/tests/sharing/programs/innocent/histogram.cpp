// Both threads hit every bin, but so thinly that samples seldom show them on the same one.
#include "../harness.h"
#include <array>
#include <atomic>

alignas(64) static std::array<std::atomic<int>, 1024> bins;

static void fill(void *)
{
    unsigned long state = reinterpret_cast<unsigned long>(&state);
    while (until_overlapped(300))
        for (int i = 0; i < 1000; i++) {
            state = state * 6364136223846793005UL + 1442695040888963407UL;
            bins[state >> 54]++;
        }
}

int main()
{
    run_pair(fill, fill, nullptr);
}
