#pragma once

// What workers tell the control core.

#include "base/time.hh"
#include "dataplane/forward/table.hh"
#include "wire/client_protocol.hh"

#include <variant>

namespace trunkline::dataplane {

using TopicName = FixedString<wire::topic_bytes_max>;

struct SubscriptionKey {
    TaskId client;
    std::uint32_t id; // The client's choice.

    auto operator<=>(const SubscriptionKey&) const = default;
};

/// How far a subscription is behind.
struct Backlog {
    SubscriptionKey key;
    std::size_t bytes;
    bool is_slowing;
};

/// What a queue has in memory alone. The store tells the rest.
struct QueueState {
    TenantId tenant = 0;
    TopicName name;
    std::uint64_t frames = 0;
    std::uint64_t bytes = 0;
    std::size_t consumers = 0;
};

/// Of one run. With more, its crash concerns every subscriber.
inline constexpr std::size_t published_topics_max = 1024;

struct EchoRequest {
    bool holds_data;   // Both ends hold their data back until an echo says otherwise.
    Duration patience; // How much longer than `link_timeout` this lane may be silent.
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

struct Echoed {
    TaskId lane;
    Time sent_at;
    Time answered_at;
};

/// A control message that came on a lane, or a control record that came on a data connection. Read
/// it with Dataplane::take_text(), once.
struct ControlRecord {
    TaskId task;
    Buffer* buffer;
};

/// What a client asks for as if it were a subscription.
enum class Purpose : std::uint8_t {
    plain,
    temporary,   // It keeps a temporary destination in being, and takes none of its frames.
    durable,     // It takes over from another connection, and is refused for other terms.
    jms_durable, // It is refused while another has it, and other terms replace it.
    removal,     // Of a durable subscription.
    client_id,   // Nobody else in its tenant may have that id meanwhile.
};

struct Subscribed {
    SubscriptionKey key;
    std::uint32_t number; // Unlike the key, it is not soon used again on its worker.
    TenantId tenant;      // The topic's.
    TopicName topic;
    ShardFilter shard;
    wire::WhenBehind when_behind;
    bool wants_adverts = false;

    /// The selector, the body pattern and the name, or null. Read it as a ControlRecord's.
    Buffer* filter = nullptr;
    std::size_t selector_bytes = 0;
    std::size_t pattern_bytes = 0;
    Purpose purpose = Purpose::plain;
    wire::Taking taking{};
    std::uint64_t made_at_ms = 0;
    std::uint64_t maker = 0; // As in Interest.

    bool is_durable() const {
        return purpose == Purpose::durable || purpose == Purpose::jms_durable;
    }
};

struct Unsubscribed {
    SubscriptionKey key;
};

/// A subscription that waits has become full, or has room again.
struct Filled {
    SubscriptionKey key;
    HoldDepth depth;
};

/// A frame of this run, which may be our own, is the first that the worker sees of its topic.
struct Published {
    wire::RunId run;
    std::uint64_t topic; // Its digest_of(), with the tenant.
};

} // namespace notice

using Notice =
    std::variant<notice::Retired, notice::LaneUp, notice::Echoed, notice::ControlRecord,
                 notice::Subscribed, notice::Unsubscribed, notice::Filled, notice::Published>;

class NoticeSink {
public:
    virtual void notify(const Notice& notice) = 0;

    /// True while the control core is behind. Requests that cause notices should wait.
    virtual bool is_congested() const = 0;

protected:
    ~NoticeSink() = default;
};

} // namespace trunkline::dataplane
