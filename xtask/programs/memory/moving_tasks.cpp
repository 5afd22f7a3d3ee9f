// A pool's threads take turns at three tasks, each with its own counter, so every thread uses every counter.
#include "common.h"
#include <atomic>
#include <deque>
#include <mutex>
struct Task { APART std::atomic<long> steps{0}; };
alignas(128) static Task tasks[3];
alignas(128) static std::mutex lock;
static std::deque<Task *> ready{tasks, tasks + 1, tasks + 2};
static void *work(void *) {
    Task *task = nullptr;
    for (int turn = 0; turn < 40; turn++) {
        {
            std::lock_guard<std::mutex> held(lock);
            if (task) ready.push_back(task);
            task = ready.front();
            ready.pop_front();
        }
        for (int i = 0; i < 700000; i++) task->steps++;
    }
    return nullptr;
}
int main() { run_two(work, work); }
