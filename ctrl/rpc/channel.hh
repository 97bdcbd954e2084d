#pragma once

#include "base/time.hh"
#include "ctrl/rpc/budget.hh"

#include "link.pb.h"

#include <deque>
#include <optional>

namespace trunkline::ctrl {

/// Delivers calls and answers between two runs once and in order, whatever happens to the path.
/// push() queues a packet, on_packet() takes the peer's, and poll() returns what to send. It
/// resends from the oldest that is unacknowledged, since packets are lost only with a link, and so
/// rarely. A timeout sends only a probe, since a slow path would get slower with every copy.
class Channel {
public:
    /// `window` is how many may be unacknowledged.
    Channel(unsigned window, Time now);

    struct Item {
        proto::Packet packet;
        Time deadline; // After it the packet is not worth sending.
        Budget::Claim claim;
    };
    /// Tenants take turns at the window.
    void push(const std::string& tenant, Item item);

    /// True if the packet is the next in order.
    bool on_packet(const proto::Packet& packet, Time now);

    /// `path` is empty if there is none.
    std::vector<proto::Packet> poll(const std::vector<std::uint64_t>& path, Duration round_trip,
                                    Time now);

    /// Gives up all that it holds. Returns how many packets that was.
    std::size_t clear();

    /// Those that it gave up at their deadlines, since the last call.
    std::size_t take_expired() { return std::exchange(expired_, 0); }

private:
    void expire(Time now);
    void admit(Time now);
    proto::Packet stamp(const Item& item, std::uint64_t sequence, Time now) const;
    proto::Packet probe(Time now);

    unsigned window_;
    std::map<std::string, std::deque<Item>> waiting_;
    std::string last_tenant_;
    std::deque<Item> held_; // Numbered from `oldest_`.
    std::size_t held_bytes_ = 0;
    std::uint64_t oldest_;
    std::size_t sent_ = 0; // Of those, on this path.
    std::vector<std::uint64_t> path_;
    Time last_progress_{};
    unsigned timeouts_ = 0;
    std::uint64_t last_probe_;
    std::optional<std::uint64_t> probe_follows_; // All below this left before it. None if answered.
    Time next_expiry_{};
    std::size_t expired_ = 0;

    std::uint64_t expected_ = 0;
    std::uint64_t probed_ = 0;
    bool is_ack_due_ = false;
};

} // namespace trunkline::ctrl
