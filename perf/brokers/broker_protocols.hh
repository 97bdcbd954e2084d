#pragma once

// As much of a client's side of STOMP and of NATS as a load needs. No sockets.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace trunkline::perf {

/// One thing that a server said.
struct Utterance {
    enum class Kind : std::uint8_t { message, confirmation, ping, other };

    Kind kind = Kind::other;
    std::size_t length = 0; // On the wire.
    std::string_view body{};
};

struct BrokerProtocol {
    /// The server confirms each of these two. A tunnel has neither, and dials the subscriber.
    std::string opened;
    std::string subscription;

    std::string pong;

    /// A message is its head, its body and the tail.
    std::function<std::string(std::size_t body_bytes)> head;
    std::string_view tail;

    /// Nothing until `input` starts with a whole utterance. Throws the server's errors.
    std::optional<Utterance> (*parse)(std::string_view input);
};

BrokerProtocol stomp_protocol(const std::string& destination);
BrokerProtocol nats_protocol();

/// For a tunnel of plain bytes: each body follows its length.
BrokerProtocol tunnel_protocol();

} // namespace trunkline::perf
