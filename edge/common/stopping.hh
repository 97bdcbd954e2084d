#pragma once

#include <string_view>

namespace trunkline::edge {

/// What clients are told when a drain ends their connections, or refuses them.
inline constexpr std::string_view stopping_reason = "the gateway is stopping";

} // namespace trunkline::edge
