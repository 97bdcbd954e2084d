#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

namespace trunkline::nic::dpdk {

enum class LogLevel : std::uint8_t { debug, info, warning, error };

/// Takes one line, without its newline. Several threads call it, but never a worker.
using LogFunction = std::function<void(LogLevel, std::string_view)>;

} // namespace trunkline::nic::dpdk
