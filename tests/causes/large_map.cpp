// Lookups at random in a tree that no cache holds.
// Cause: memory price_of
#include "common.h"
#include <map>

NOINLINE long price_of(const std::map<long, long> &prices, long item) {
    return prices.find(item)->second;
}

int main(int argc, char **) {
    fixed = argc > 1;
    const long count = 1500000;
    std::map<long, long> prices;
    for (long i = 0; i < count; i++)
        prices.emplace_hint(prices.end(), i, i);
    uint64_t state = 1;
    for (long i = 0; i < 900000; i++)
        KEEP(price_of(prices, fixed ? i : next_random(&state) % count));
}
