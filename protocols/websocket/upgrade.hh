#pragma once

// The HTTP request that opens a WebSocket, and its responses. For the setup thread.

#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace trunkline::gateway::websocket {

inline constexpr std::size_t request_bytes_max = 8192;

struct Upgrade {
    std::size_t request_bytes;
    std::string path;
    std::string nonce;
    std::vector<std::string> protocols;
    std::string key; // From `cresco_service_key` or `Authorization`.

    /// Where the page is from, if a browser sent the request.
    enum class Origin : std::uint8_t { none_or_loopback, this_host, elsewhere } origin;

    /// `protocol` may be empty.
    std::string accept(std::string_view protocol) const;
};

struct Rejection {
    unsigned status;
    std::string reason;

    std::string response() const;
};

/// Nothing, if the request is not yet whole.
std::optional<std::variant<Upgrade, Rejection>> parse_upgrade(std::string_view input);

} // namespace trunkline::gateway::websocket
