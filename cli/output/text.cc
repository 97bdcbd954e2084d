#include "cli/output/text.hh"

#include <cstdio>

namespace trunkline::cli {

void tell(std::string_view line) {
    std::fputs(printable(line).append("\n").c_str(), stderr);
}

} // namespace trunkline::cli
