#include <atomic>
#include <cstddef>
#include <map>
#include <memory>
#include <string>
#include <vector>
#include "ring.h"
namespace shop { enum class Side : char { buy, sell }; struct Tag { int id; }; }
struct Entity { virtual ~Entity() {} int serial; };
// layout: begin
class Node : public Entity {
public:
    shop::Side side;
    Node *next;
    std::string name;
    std::map<std::string, shop::Tag> tags;
    std::unique_ptr<int[]> buffer;
    int (shop::Tag::*method)(long);
    std::atomic<bool> busy;
    bool seen : 1;
    char note[70];
    long value;
};
// layout: end
long total;
__attribute__((noinline)) Node *walk(Node *node, int steps) {
    long sum = 0;
    for (; steps; steps--, node = node->next) sum += node->value;
    total += sum;
    return node;
}
int main() {
    std::vector<Node> all(1 << 18);
    WALK_RING(all, 1 << 18, walk)
}
