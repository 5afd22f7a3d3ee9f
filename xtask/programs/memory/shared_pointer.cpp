// make_shared puts the reference count beside the object: one thread copies the pointer, and the other reads the object.
#include "common.h"
#include <atomic>
#include <memory>
struct Limits { APART volatile int most = 7; };
alignas(128) static std::shared_ptr<Limits> limits;
alignas(128) static std::atomic<bool> done;
static void *hand_out(void *) {
    while (!done.load(std::memory_order_relaxed)) { auto copy = limits; asm volatile("" ::: "memory"); }
    return nullptr;
}
static void *check(void *) {
    const Limits &own = *limits;
    uint64_t seed = 1, over = 0;
    for (int i = 0; i < 200000000; i++) over += next_random(&seed) % 16 > (unsigned)own.most;
    done = true;
    return (void *)over;
}
int main() {
    // The count is just before the object, and must not end a line.
    static std::shared_ptr<Limits> tried[8];
    for (auto &one : tried) if (!limits || (uintptr_t)limits.get() % 64 < 16) limits = one = std::make_shared<Limits>();
    run_two(hand_out, check);
}
