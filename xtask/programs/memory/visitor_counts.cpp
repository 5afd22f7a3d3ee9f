// A virtual call reads the object's table pointer, beside a counter that another thread keeps.
#include "common.h"
#include <atomic>
struct Filter { virtual bool accepts(uint64_t key) const = 0; };
struct alignas(128) Modulo : Filter {
    uint64_t mask = 7;
    APART std::atomic<long> pings{0};
    bool accepts(uint64_t key) const override { return key & mask; }
};
alignas(128) static Filter *volatile filter = new Modulo;
alignas(128) static std::atomic<bool> done;
static void *scan(void *) {
    Filter *own = filter;
    long accepted = 0;
    for (long i = 0; i < 100000000; i++) { accepted += own->accepts(i); asm volatile("" : "+r"(own)); }
    done = true;
    return (void *)accepted;
}
static void *ping(void *) {
    while (!done.load(std::memory_order_relaxed)) static_cast<Modulo *>(filter)->pings++;
    return nullptr;
}
int main() { run_two(scan, ping); }
