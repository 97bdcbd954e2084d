#pragma once

// What workers tell the control core.

#include "dataplane/core/table.hh"
#include "wire/client_protocol.hh"

#include <variant>

namespace trunkline::dataplane {

using TopicName = FixedString<wire::topic_bytes_max>;

struct SubscriptionKey {
    TaskId client;
    std::uint32_t id; // The client's choice.

    auto operator<=>(const SubscriptionKey&) const = default;
};

namespace notice {

/// The worker has let go of a task, which may now be freed.
struct Retired {
    TaskId task;
};

/// Bytes have come down a lane, so it can be put in the table.
struct LaneUp {
    TaskId lane;
};

struct Subscribed {
    SubscriptionKey key;
    TopicName topic;
    ShardFilter shard;
    wire::WhenBehind when_behind;
};

struct Unsubscribed {
    SubscriptionKey key;
};

} // namespace notice

using Notice =
    std::variant<notice::Retired, notice::LaneUp, notice::Subscribed, notice::Unsubscribed>;

class NoticeSink {
public:
    virtual void notify(const Notice& notice) = 0;

    /// True while the control core is behind. Requests that cause notices should wait.
    virtual bool is_congested() const = 0;

protected:
    ~NoticeSink() = default;
};

} // namespace trunkline::dataplane
