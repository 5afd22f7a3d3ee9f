// Programs with one slow instruction each, on the line that ends in `SLOW name`. The name on the
// command line chooses which runs, for about half a second.
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define PROGRAM __attribute__((noinline)) static uint64_t
#define ROUND 200000
#define BIG (1u << 24)

struct Node {
    struct Node *next;
    uint64_t value;
    char rest[48];
};

static volatile uint64_t divisor = 1000003;
static uint32_t small[1024];
static uint32_t *big;
static struct Node *list;
static uint64_t counter;

static inline uint64_t mix(uint64_t x) {
    x *= 0x9e3779b97f4a7c15;
    return x ^ x >> 29;
}

// The instructions after it use its result.
PROGRAM remainder_then_store(uint64_t seed) {
    uint64_t n = divisor % 1000 + 1000, sum = 0;
    for (uint64_t i = 0; i < ROUND; i++) {
        uint64_t h = mix(seed + i);
        uint64_t slot = h % n; // SLOW remainder_then_store
        small[slot]++;
        sum += h;
    }
    return sum;
}

// Only the loop's branch follows it, so samples may land at the branch's target.
PROGRAM division_ends_loop(uint64_t x) {
    uint64_t n = divisor;
    for (int i = 0; i < ROUND; i++) {
        x = ~x;
        x /= n; // SLOW division_ends_loop
    }
    return x;
}

PROGRAM signed_division(uint64_t seed) {
    int n = (int)divisor, x = (int)seed, sum = 0;
    for (int i = 0; i < ROUND; i++) {
        x = (x ^ i) | 0x40000000;
        x = x / n; // SLOW signed_division
        sum += x;
        sum ^= i;
    }
    return (uint64_t)sum;
}

PROGRAM float_division(uint64_t seed) {
    double x = (double)seed, scale = (double)divisor;
    for (int i = 0; i < ROUND; i++) {
        x = scale / x; // SLOW float_division
        x += 1.5;
    }
    return (uint64_t)x;
}

PROGRAM square_root(uint64_t seed) {
    double x = (double)seed;
    for (int i = 0; i < ROUND; i++) {
        x += 7.0;
        x = sqrt(x); // SLOW square_root
    }
    return (uint64_t)x;
}

// It is the last thing in a function, so samples may land in the caller.
__attribute__((noinline)) static uint64_t quotient(uint64_t x, uint64_t n) {
    return x / n; // SLOW division_before_return
}

PROGRAM division_before_return(uint64_t x) {
    for (int i = 0; i < ROUND; i++) {
        x = quotient(~x, divisor);
        x += 3;
    }
    return x;
}

// Samples land where the two arms join.
PROGRAM division_in_one_arm(uint64_t x) {
    uint64_t n = divisor;
    for (int i = 0; i < ROUND; i++) {
        x = ~x;
        if (i % 4 != 0)
            x /= n; // SLOW division_in_one_arm
        else
            x ^= 0x5555;
        x += (uint64_t)i;
    }
    return x;
}

PROGRAM pointer_chase(uint64_t sum) {
    static struct Node *at;
    struct Node *node = at ? at : list;
    for (int i = 0; i < ROUND / 8; i++) {
        node = node->next; // SLOW pointer_chase
        sum += (uint64_t)i;
        sum ^= sum >> 3;
    }
    at = node;
    return sum;
}

// The first access to each node is not the one that the loop waits for.
PROGRAM list_sum(uint64_t sum) {
    static struct Node *at;
    struct Node *node = at ? at : list;
    for (int i = 0; i < ROUND / 8; i++) {
        sum += node->value;
        node = node->next; // SLOW list_sum
    }
    at = node;
    return sum;
}

PROGRAM random_load(uint64_t x) {
    for (int i = 0; i < ROUND / 8; i++) {
        uint64_t slot = mix(x) % BIG;
        x += big[slot]; // SLOW random_load
        x ^= (uint64_t)i << 7;
    }
    return x;
}

// A load that hits the cache comes between it and the sample.
PROGRAM miss_then_hit(uint64_t x) {
    for (int i = 0; i < ROUND / 8; i++) {
        uint64_t slot = mix(x) % BIG;
        x += ((volatile uint32_t *)big)[slot]; // SLOW miss_then_hit
        x ^= divisor;
    }
    return x;
}

// The comparison reads memory, and is fused with its branch.
PROGRAM compare_and_branch(uint64_t x) {
    uint64_t found = 0;
    for (uint32_t i = 0; i < ROUND / 4; i++) {
        uint64_t slot = mix(x + i) % BIG;
        if (big[slot] == 7) // SLOW compare_and_branch
            found += (uint64_t)puts("");
    }
    return x + found + ROUND;
}

PROGRAM atomic_add(uint64_t x) {
    for (int i = 0; i < ROUND; i++) {
        x ^= x >> 7;
        __atomic_fetch_add(&counter, x, __ATOMIC_SEQ_CST); // SLOW atomic_add
        x += 11;
    }
    return x;
}

PROGRAM read_timer(uint64_t x) {
    for (int i = 0; i < ROUND; i++) {
        uint64_t now;
#if defined(__x86_64__)
        now = __builtin_ia32_rdtsc(); // SLOW read_timer
#else
        __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(now)); // SLOW read_timer
#endif
        x += now;
        x ^= x >> 5;
    }
    return x;
}

PROGRAM fence(uint64_t x) {
    for (int i = 0; i < ROUND; i++) {
        small[i % 1024] = (uint32_t)x;
#if defined(__x86_64__)
        __builtin_ia32_mfence(); // SLOW fence
#else
        __asm__ volatile("dsb sy" ::: "memory"); // SLOW fence
#endif
        x += x >> 3;
    }
    return x;
}

static void fill_big(void) {
    big = malloc(BIG * sizeof *big);
    for (uint32_t i = 0; i < BIG; i++)
        big[i] = i | 8;
}

// One cycle through all the nodes, in an order that no prefetcher follows.
static void link_list(void) {
    enum { NODES = 1 << 20 };
    list = malloc(NODES * sizeof *list);
    for (uint64_t i = 0; i < NODES; i++)
        list[i].next = &list[(i * 1664525 + 1013904223) % NODES];
}

#define ENTRY(name, prepare) {#name, name, prepare}
static const struct {
    const char *name;
    uint64_t (*run)(uint64_t);
    void (*prepare)(void);
} programs[] = {
    ENTRY(remainder_then_store, NULL), ENTRY(division_ends_loop, NULL),
    ENTRY(signed_division, NULL),      ENTRY(float_division, NULL),
    ENTRY(square_root, NULL),          ENTRY(division_before_return, NULL),
    ENTRY(division_in_one_arm, NULL),  ENTRY(pointer_chase, link_list),
    ENTRY(random_load, fill_big),      ENTRY(miss_then_hit, fill_big),
    ENTRY(compare_and_branch, fill_big), ENTRY(atomic_add, NULL),
    ENTRY(read_timer, NULL),           ENTRY(fence, NULL),
    ENTRY(list_sum, link_list),
};

int main(int argc, char **argv) {
    for (size_t i = 0; argc == 2 && i < sizeof programs / sizeof *programs; i++) {
        if (strcmp(argv[1], programs[i].name) != 0)
            continue;
        if (programs[i].prepare)
            programs[i].prepare();
        uint64_t x = 12345;
        for (clock_t end = clock() + CLOCKS_PER_SEC / 2; clock() < end;)
            x = programs[i].run(x) + 1;
        return x == 42;
    }
    return 2;
}
