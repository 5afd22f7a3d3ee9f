// As in Boost's shared_ptr without atomics: a pool of small spin locks, chosen by the object's address.
#include "common.h"
#include <atomic>
class Spinlock {
    APART std::atomic_flag taken = ATOMIC_FLAG_INIT;
public:
    void lock() { while (taken.test_and_set(std::memory_order_acquire)) sched_yield(); }
    void unlock() { taken.clear(std::memory_order_release); }
};
alignas(128) static Spinlock pool[41];
struct alignas(128) Counted { long uses; };
static Counted objects[2];
static void *copy(void *which) {
    Counted *object = &objects[(long)which];
    for (int i = 0; i < 30000000; i++) {
        Spinlock &lock = pool[(uintptr_t)object % 41];
        lock.lock();
        object->uses++;
        lock.unlock();
    }
    return nullptr;
}
int main() { run_two(copy, copy); }
