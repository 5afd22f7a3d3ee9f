// Both threads update the same counter, and read a constant beside it. Padding would not help.
#include "../harness.h"
#include <atomic>

struct alignas(64) Tickets {
    std::atomic<long> next{0};
    volatile long batch = 1000;
} tickets;

static void draw(void *)
{
    while (until_overlapped(150))
        for (long i = 0; i < tickets.batch; i++)
            tickets.next.fetch_add(1);
}

int main()
{
    run_pair(draw, draw, nullptr);
}
