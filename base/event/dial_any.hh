#pragma once

#include "base/event/sockets.hh"

#include <span>

namespace trunkline {

/// As dial(), for a caller that resolves the name itself. No other address is tried.
void dial_any(Loop& loop, std::span<const IpAddress> addresses, std::uint16_t port, Time deadline,
              std::function<void(Socket, std::string error)> done);

} // namespace trunkline
