// Pairs of particles are picked at random; their position, mass and charge are on three lines.
#include <array>
#include <cstdio>
#include <string>
#include <vector>
struct Entity { int id = 0; };
// layout: begin
class Particle : public Entity {
public:
    float x;
    std::string label;
    std::array<double, 8> trail;
    float mass;
    std::vector<int> bonds;
    double tensor[3][3];
    float charge;
private:
    int (Entity::*rank)(int);
};
// layout: end
__attribute__((noinline)) double energy(const std::vector<Particle> &all, long pairs) {
    unsigned long state = 1;
    double sum = 0;
    while (pairs--) {
        state = state * 6364136223846793005u + 1442695040888963407u;
        const Particle &one = all[state >> 48];
        sum += one.x * one.mass + one.charge;
    }
    return sum;
}
int main() {
    std::vector<Particle> all(1 << 16);
    for (Particle &one : all) one.x = one.mass = one.charge = 1;
    std::printf("%.0f\n", energy(all, 60000000));
}
