#pragma once

#include "cli/output/json.hh"

namespace trunkline::cli {

/// One frame of `top`, as --json prints it: the rates between two answers to `status`, and the
/// subscriptions that are behind, the slowest first.
Json top_figures(const Json& before, const Json& after, double seconds);

} // namespace trunkline::cli
