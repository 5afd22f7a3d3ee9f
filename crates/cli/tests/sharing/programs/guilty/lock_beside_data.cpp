// One thread keeps taking a spin lock. The other only reads a mask that lies beside it.
#include "../harness.h"
#include <atomic>

struct alignas(64) Table {
    std::atomic<bool> busy{false};
    volatile unsigned mask = 255;
};

static void update(void *argument)
{
    Table &table = *static_cast<Table *>(argument);
    while (until_overlapped(150))
        for (int i = 0; i < 1000; i++) {
            while (table.busy.exchange(true, std::memory_order_acquire)) {
            }
            table.busy.store(false, std::memory_order_release);
        }
}

static void look_up(void *argument)
{
    Table &table = *static_cast<Table *>(argument);
    volatile unsigned bucket;
    while (until_overlapped(150))
        for (unsigned key = 0; key < 2000; key++)
            bucket = key & table.mask;
}

int main()
{
    Table table;
    run_pair(update, look_up, &table);
}
