// A regular expression is compiled for every line.
// Cause: compute is_address
#include "common.h"
#include <regex>

NOINLINE bool is_address(const std::string &line) {
    static const char *pattern = "[a-z]+@[a-z]+\\.(com|org)";
    static const std::regex once(pattern);
    return fixed ? std::regex_match(line, once) : std::regex_match(line, std::regex(pattern));
}

int main(int argc, char **) {
    fixed = argc > 1;
    for (int i = 0; i < 15000; i++)
        KEEP(is_address("name@example.org"));
}
