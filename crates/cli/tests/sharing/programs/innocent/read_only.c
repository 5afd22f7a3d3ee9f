/* Both threads read settings that were written, many times, before they started. */
#include "../harness.h"

_Alignas(64) volatile struct {
    long width, height;
} settings;

static void by_width(void *unused)
{
    while (until_overlapped(150))
        for (long x = 0; x < settings.width; x++) {
        }
}

static void by_height(void *unused)
{
    while (until_overlapped(150))
        for (long y = 0; y < settings.height; y++) {
        }
}

int main(void)
{
    while (until_run(30))
        for (int i = 0; i <= 20000; i++)
            settings.width = settings.height = i;
    run_pair(by_width, by_height, 0);
}
