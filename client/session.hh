#pragma once

#include "client/connection.hh"
#include "client/head_encoder.hh"
#include "client/inbox.hh"

namespace trunkline::client {

/// What is behind a Client: its dealings with a gateway, over one connection after another.
class Session {
public:
    explicit Session(const Options& options);
    ~Session();

    void publish(std::string_view topic, Bytes body, const PublishOptions& options);
    void flush(Time deadline);
    Subscription subscribe(std::string_view topic, const SubscribeOptions& options);
    void unsubscribe(std::uint32_t id);
    std::optional<Event> receive(Timeout timeout);
    void interrupt() noexcept { waiter_.interrupt(); }
    bool is_connected() const { return connection_.has_value(); }
    const GatewayInfo& gateway() const { return gateway_; }

private:
    /// The one flush on the wire, and how many frames had been published before it.
    struct Flush {
        std::uint32_t id;
        std::uint64_t frames;
    };

    void connect();
    void reconnect(Time deadline);
    void lose_connection(std::string_view reason);

    bool send_frame(Bytes head, Bytes body, bool more);
    void request_subscription(std::uint32_t id, const Inbox::Entry& entry);
    std::uint32_t new_id();

    void step(Time deadline);
    void step_towards_answer(Time deadline, std::string_view request);
    bool take_input();
    void take_record(Record record);

    Endpoint endpoint_;
    Timeout connect_timeout_;
    Timeout reconnect_timeout_;
    Waiter waiter_;
    HeadEncoder encoder_;
    Inbox inbox_;
    GatewayInfo gateway_;
    std::uint32_t last_id_ = 0;

    std::optional<Connection> connection_;
    std::string loss_reason_;
    std::optional<Time> give_up_at_;
    Time next_attempt_at_;
    Timeout backoff_{};

    std::uint64_t frames_published_ = 0;
    std::uint64_t frames_settled_ = 0; // Confirmed, or covered by a failure.
    std::optional<Flush> flush_;
    std::optional<Error> flush_failure_;
};

} // namespace trunkline::client
