// Each function runs for a tenth of a second of CPU.
#include <ctime>
#include <map>
#include <unordered_map>
#include <vector>
#define KERNEL extern "C" __attribute__((noinline))
#define REPEAT(call) for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) { total += call; asm volatile("" ::: "memory"); }
volatile double total;
KERNEL long in_tree(const std::map<int, long> &tree) {
    long sum = 0;
    for (unsigned i = 0; i < 5000; i++) sum += tree.count(i * 2654435761u % 50000);
    return sum;
}
KERNEL long in_table(const std::unordered_map<int, long> &table) {
    long sum = 0;
    for (auto &entry : table) sum += entry.second;
    return sum;
}
KERNEL double by_columns(const std::vector<double> &matrix, long n) {
    double sum = 0;
    for (long j = 0; j < n; j++)
        for (long i = 0; i < n; i++) sum += matrix[i * n + j];
    return sum;
}
unsigned small[256];
KERNEL unsigned checksum(unsigned state) {
    for (int i = 0; i < 500000; i++) state = small[state & 255] ^ state >> 8 ^ i;
    return state;
}
int main(int count, char **) {
    std::map<int, long> tree;
    std::unordered_map<int, long> table;
    for (int i = 0; i < 50000; i++) tree[i] = table[i] = small[i % 256] = i * 2654435761u;
    std::vector<double> matrix(2048 * 2048, 1);
    REPEAT(in_tree(tree)) REPEAT(in_table(table)) REPEAT(by_columns(matrix, 2047 + count)) REPEAT(checksum(count))
}
