// One thread frees what the other allocates, so both work on different fields of malloc's arena.
#include "../harness.h"
#include <atomic>
#include <string>

alignas(64) static std::atomic<std::string *> mailbox;

static void post(void *)
{
    while (until_overlapped(200))
        for (int i = 0; i < 200; i++)
            delete mailbox.exchange(new std::string(30, 'x'));
}

static void collect(void *)
{
    while (until_overlapped(200))
        for (int i = 0; i < 200; i++)
            delete mailbox.exchange(nullptr);
}

int main()
{
    run_pair(post, collect, nullptr);
}
