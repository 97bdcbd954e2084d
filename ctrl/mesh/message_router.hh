#pragma once

#include "ctrl/mesh/edges.hh"

#include <functional>
#include <span>

namespace trunkline::ctrl {

/// Sends and relays control messages between any two gateways, along a route that the sender gives.
/// Pass each that arrives to receive(), and call poll() to time out pings.
class MessageRouter {
public:
    struct Echo {
        Duration round_trip;
        std::vector<RunId> trail; // Stamped by those who received the ping.
    };
    /// Gets nothing if no answer came in time.
    using Pinged = std::function<void(std::optional<Echo>)>;

    MessageRouter(const Self& self, const Edges& edges, MeshOutput& output)
        : self_(self), edges_(edges), output_(output) {}

    void send(proto::RoutedMessage routed, std::span<const RunId> route);

    /// Sends `answer` back the way that `routed` came.
    void reply(const proto::RoutedMessage& routed, proto::RoutedMessage answer);

    enum class Purpose : std::uint8_t {
        calls,
        frames, // It gets through only where frames would.
        spare,  // The same, and it keeps those links from resting.
    };
    void ping(std::span<const RunId> route, Purpose purpose, Time now, Pinged done);

    /// Returns the message if it is for us and is no ping or pong.
    std::optional<proto::RoutedMessage> receive(proto::RoutedMessage routed, Time now);

    void poll(Time now);

    /// Messages whose next hop was not there, or whose way was too long.
    std::uint64_t undeliverable() const { return undeliverable_; }

private:
    struct Ping {
        Time sent_at;
        Pinged done;
    };

    void forward(proto::RoutedMessage routed);

    const Self& self_;
    const Edges& edges_;
    MeshOutput& output_;
    std::map<std::uint64_t, Ping> pings_; // Each caller bounds its own.
    std::uint64_t last_ping_ = 0;
    std::uint64_t undeliverable_ = 0;
};

} // namespace trunkline::ctrl
