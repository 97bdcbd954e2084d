#pragma once

#include "base/time.hh"

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace trunkline::gateway::activemq_bridge {

/// How the bridges into one network of brokers find each other, so that only the oldest carries a
/// topic. Each sends a beacon through the brokers: when it started, its gateway, and its topics.
class RollCall {
public:
    static constexpr std::string_view topic = "Trunkline.Bridges";
    static constexpr std::string_view property = "trunkline_bridge";

    /// Off the worker. `topics` are hashes that include the tenant.
    RollCall(const std::string& node, std::uint64_t started_ms,
             std::span<const std::uint64_t> topics);

    /// A newcomer's beacon has no topics. The others answer it at once.
    std::string_view beacon(bool is_newcomer) const;
    void start(Time now);
    bool has_listened(Time now) const { return now >= listens_until_; }
    /// True if a beacon is to be sent now.
    bool take_turn(Time now);
    void hurry() { beacon_due_ = {}; }

    static std::string_view sender_of(std::string_view beacon);
    void hear(std::string_view beacon, Time now);
    /// When an older bridge last said that it carries the topic, if that still counts.
    std::optional<Time> claimed_at(std::size_t index, Time now) const;

private:
    std::string node_;
    std::uint64_t started_ms_;
    std::string beacon_;
    std::size_t newcomer_bytes_;
    std::vector<std::pair<std::uint64_t, std::size_t>> by_topic_; // Sorted, with their indices.
    std::vector<std::optional<Time>> claims_;
    Time listens_until_ = never;
    Time beacon_due_ = never;
};

} // namespace trunkline::gateway::activemq_bridge
