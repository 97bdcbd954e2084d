#pragma once

#include "cli/output/json.hh"
#include "cli/output/output.hh"

namespace trunkline::cli {

struct ScreenLine {
    std::string text; // It holds no control characters.
    bool is_heading = false;
};

/// One frame of `top`, as --json prints it: the rates between two answers to `status`, and the
/// subscriptions that are behind, the slowest first.
Json top_figures(const Json& before, const Json& after, double seconds);

/// Lays out the result of top_figures(), or null, to fit. A `notice` goes on the second line.
std::vector<ScreenLine> lay_out_top(const Json& figures, std::string_view notice, ScreenSize size);

} // namespace trunkline::cli
