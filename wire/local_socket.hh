#pragma once

#include <string>
#include <string_view>

namespace trunkline::wire {

inline constexpr std::string_view local_socket_name = "gateway.sock";

/// Where a gateway of this user keeps its socket when `state_dir` is not set.
std::string default_runtime_dir();

/// Where a client looks when it is given no path: $TRUNKLINE_SOCKET, then the socket of this
/// user's own gateway if there is one, then the system's.
std::string default_socket_path();

} // namespace trunkline::wire
