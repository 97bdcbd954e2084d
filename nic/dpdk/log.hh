#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace trunkline::nic::dpdk {

enum class LogLevel : std::uint8_t { debug, info, warning, error };

/// Takes one line, without its newline. Several threads call it; a worker only if a driver reports
/// a fault from inside a burst.
using LogFunction = std::function<void(LogLevel, std::string_view)>;

} // namespace trunkline::nic::dpdk
