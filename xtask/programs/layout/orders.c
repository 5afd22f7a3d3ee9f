// Orders are picked at random, and each is read on three lines.
#include <stdio.h>
#include <stdlib.h>
// layout: begin
struct Order {
    double price;
    char note[104];
    struct Order *next;
    void (*on_fill)(struct Order *, int);
    char trader[64];
    unsigned side : 1, kind : 3;
    long history[6];
    int quantity;
};
// layout: end
enum { COUNT = 1 << 13, ROUNDS = 4000 };
__attribute__((noinline)) double value(const struct Order *book, const int *picks) {
    double sum = 0;
    for (int i = 0; i < COUNT; i++) {
        const struct Order *order = &book[picks[i]];
        sum += order->price * order->quantity + order->next->price * order->next->quantity;
    }
    return sum;
}
int main(void) {
    struct Order *book = aligned_alloc(64, 8 * COUNT * sizeof *book);
    int *picks = malloc(8 * COUNT * sizeof *picks);
    for (int i = 0; i < 8 * COUNT; i++) {
        book[i] = (struct Order){.price = i, .quantity = 2, .next = &book[rand() % (8 * COUNT)]};
        picks[i] = rand() % (8 * COUNT);
    }
    double sum = 0;
    for (int round = 0; round < ROUNDS; round++) sum += value(book, picks + round % 8 * COUNT);
    printf("%.0f\n", sum);
}
