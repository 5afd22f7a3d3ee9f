// A home-made lock that never reads before it swaps, and two fields with one writer each under it.
#include "../harness.h"
#include <atomic>

struct alignas(64) Queue {
    std::atomic<bool> busy{false};
    long head = 0, tail = 0;
} queue;

template <class Change> static void keep_changing(Change change)
{
    while (until_overlapped(200))
        for (int i = 0; i < 200; i++) {
            while (queue.busy.exchange(true)) {
            }
            change();
            queue.busy.store(false);
        }
}

int main()
{
    run_pair([](void *) { keep_changing([] { queue.tail++; }); },
             [](void *) { keep_changing([] { queue.head += queue.head < queue.tail; }); }, nullptr);
}
