#pragma once

#include "protocols/messaging/worker/consumers.hh"
#include "protocols/stomp/worker/parser.hh"

namespace trunkline::gateway::stomp {

/// A Consumer's mode. In 1.0 a subscription need not have an id.
enum AckMode : std::uint8_t { automatic, cumulative, individual, ack_modes = 3, has_no_id = 4 };

/// What a SUBSCRIBE asks for, by its headers and by options behind its destination.
struct SubscribeOptions {
    /// Returns why one of them cannot be obeyed, or nothing.
    dataplane::Task::Reason read(const Head& head, std::string_view destination_options);

    Consumers::Request request;
    std::optional<std::uint32_t> prefetch;
    bool is_no_local = false;
};

} // namespace trunkline::gateway::stomp
