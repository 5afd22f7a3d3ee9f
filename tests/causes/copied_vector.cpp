// A vector of strings is copied for every query.
// Cause: compute has_tag
#include "common.h"
#include <string>
#include <vector>

NOINLINE bool has_tag(const std::vector<std::string> &all) {
    if (fixed)
        return all[7].size() > 3;
    std::vector<std::string> tags = all;
    KEEP(tags.data());
    return tags[7].size() > 3;
}

NOINLINE void rank() { WORK(1) }

int main(int argc, char **) {
    fixed = argc > 1;
    std::vector<std::string> tags(300, std::string(40, 't'));
    for (int i = 0; i < 60000; i++) {
        KEEP(has_tag(tags));
        rank();
    }
}
