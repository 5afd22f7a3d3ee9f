// A pool on the heap builds connections while it holds its mutex.
// Cause: lock Pool::acquire Pool.guard
#include "common.h"
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

NOINLINE void handshake() { WORK(200) }

struct Pool {
    long lent = 0;
    std::mutex guard;

    NOINLINE void acquire() {
        if (fixed)
            handshake();
        std::lock_guard<std::mutex> held(guard);
        if (!fixed)
            handshake();
        lent++;
    }
};

int main(int argc, char **) {
    fixed = argc > 1;
    auto pool = std::make_unique<Pool>();
    std::vector<std::thread> threads;
    for (int i = 0; i < 4; i++)
        threads.emplace_back([&] {
            for (int i = 0; i < 600; i++)
                pool->acquire();
        });
    for (auto &thread : threads)
        thread.join();
}
