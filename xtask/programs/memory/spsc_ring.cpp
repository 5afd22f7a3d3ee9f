// A ring whose two ends each remember the other's index, with all four indices in one line.
#include "common.h"
#include <atomic>
constexpr size_t SLOTS = 1 << 14, ITEMS = 100000000;
struct alignas(128) Ring {
    std::atomic<size_t> head{0};
    size_t known_tail = 0;
    APART std::atomic<size_t> tail{0};
    size_t known_head = 0;
    alignas(128) int slots[SLOTS];
};
static Ring *ring = new Ring;
static void *produce(void *) {
    for (Ring *r = ring; r->head.load(std::memory_order_relaxed) < ITEMS;) {
        size_t at = r->head.load(std::memory_order_relaxed);
        while (at - r->known_tail == SLOTS) r->known_tail = r->tail.load(std::memory_order_acquire);
        r->slots[at % SLOTS] = at;
        r->head.store(at + 1, std::memory_order_release);
    }
    return nullptr;
}
static void *consume(void *) {
    long sum = 0;
    for (Ring *r = ring; r->tail.load(std::memory_order_relaxed) < ITEMS;) {
        size_t at = r->tail.load(std::memory_order_relaxed);
        while (at == r->known_head) r->known_head = r->head.load(std::memory_order_acquire);
        sum += r->slots[at % SLOTS];
        r->tail.store(at + 1, std::memory_order_release);
    }
    return (void *)sum;
}
int main() { run_two(produce, consume); }
