// A single-producer queue whose head and tail are on one line.
#include "../harness.h"
#include <atomic>
#include <memory>

class alignas(64) Ring {
public:
    bool push(long item)
    {
        auto at = tail.load(std::memory_order_relaxed);
        if (at - head.load(std::memory_order_acquire) == size)
            return false;
        items[at % size] = item;
        tail.store(at + 1);
        return true;
    }

    bool pop(long &item)
    {
        auto at = head.load(std::memory_order_relaxed);
        if (at == tail.load(std::memory_order_acquire))
            return false;
        item = items[at % size];
        head.store(at + 1);
        return true;
    }

private:
    static constexpr unsigned long size = 1024;
    std::atomic<unsigned long> head{0}, tail{0};
    alignas(64) long items[size];
};

static void produce(void *ring)
{
    while (until_overlapped(250))
        for (long i = 0; i < 500; i++)
            static_cast<Ring *>(ring)->push(i);
}

static void consume(void *ring)
{
    long item;
    while (until_overlapped(250))
        for (int i = 0; i < 500; i++)
            static_cast<Ring *>(ring)->pop(item);
}

int main()
{
    auto ring = std::make_unique<Ring>();
    run_pair(produce, consume, ring.get());
}
