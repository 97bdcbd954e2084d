#pragma once

#include "cli/output/json.hh"

namespace trunkline::cli {

/// The default is no limit.
struct ScreenSize {
    std::size_t columns = SIZE_MAX;
    std::size_t rows = SIZE_MAX;
};

struct ScreenLine {
    std::string text; // It holds no control characters.
    bool is_heading = false;
};

/// Lays out the result of top_figures(), or null, to fit. A `notice` goes on the second line.
std::vector<ScreenLine> lay_out_top(const Json& figures, std::string_view notice, ScreenSize size);

} // namespace trunkline::cli
