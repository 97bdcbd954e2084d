#pragma once

#include "base/counter.hh"

#include <string_view>

namespace trunkline::gateway::query {

/// Why an event is missing from a query's results.
enum class Skip : std::uint8_t {
    bad_event,
    too_large,
    loop,
    behind,
    too_many_groups,
    window_full,
    count
};
using Skips = CounterSet<Skip>;

inline std::string_view name_of(Skip reason) {
    constexpr std::array<std::string_view, Skips::size> names{
        "bad_event", "too_large", "loop", "behind", "too_many_groups", "window_full"};
    return names[static_cast<std::size_t>(reason)];
}

} // namespace trunkline::gateway::query
