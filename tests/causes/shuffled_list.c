// A list's nodes are in random order.
// Cause: memory sum_orders Order.next
#include "common.h"

enum { COUNT = 1 << 20 };
struct Order {
    struct Order *next;
    long price;
    char note[112];
};

NOINLINE long sum_orders(struct Order *order) {
    long sum = 0;
    for (; order; order = order->next)
        sum += order->price;
    return sum;
}

int main(int argc, char **argv) {
    fixed = argc > 1;
    struct Order *orders = calloc(COUNT, sizeof *orders);
    long at = 0;
    for (long i = 1; i < COUNT; i++) {
        long next = (fixed ? at + 1 : at * 1664525 + 1013904223) % COUNT;
        orders[at].next = &orders[next];
        at = next;
    }
    for (int i = 0; i < 5; i++) {
        KEEP(orders);
        KEEP(sum_orders(orders));
    }
}
