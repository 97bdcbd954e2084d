#pragma once

#include "client/session/head_encoder.hh"
#include "client/session/inbox.hh"
#include "client/transport/connection.hh"

namespace trunkline::client {

/// Throws std::invalid_argument.
void check_node(std::string_view node);

/// The state behind a Client or a Control. It outlives connections, and makes them again.
class Session {
public:
    Session(const Options& options, wire::ConnectionRole role,
            std::shared_ptr<Waiter> waiter = std::make_shared<Waiter>());
    ~Session();

    void publish(std::string_view topic, Bytes body, const PublishOptions& options);
    void publish(std::string_view topic, std::size_t body_bytes, const BodyWriter& write,
                 const PublishOptions& options);
    void flush(wire::FlushLevel level, Time deadline);
    void settle(const Message& message, bool with_earlier, wire::Outcome outcome);
    void begin();
    void commit(Time deadline);
    void rollback();
    Subscription subscribe(Inbox::Entry asked);
    bool has_subscription(std::uint32_t id) const { return inbox_.entries().contains(id); }
    void unsubscribe(std::uint32_t id);
    std::optional<Event> receive(Timeout timeout);
    void interrupt() noexcept { waiter_->interrupt(); }
    bool is_connected() const { return connection_.has_value(); }
    const GatewayInfo& gateway() const { return gateway_; }

    /// This session, or the control session beside it, as the gateway's settings ask.
    Session& for_calls();
    Session& for_serving();

    struct Request {
        wire::RecordKind kind;
        std::uint8_t flags = 0;
        std::string_view body;
    };
    /// Throws Error unless it succeeds. `action` finishes "cannot ..." in the reason.
    std::string ask(Request request, Time deadline, std::string_view action);
    std::string attach(std::string_view name, Time deadline);
    void answer(const Call& call, wire::Fault fault, std::string_view payload);

private:
    /// The one flush on the wire, and how many frames had been published before it.
    struct Flush {
        std::uint32_t id;
        std::uint64_t frames;
        wire::FlushLevel level;
    };

    void connect(Time deadline = never);
    void open_any(Time deadline);
    void open(const Dialler& dialler, Time deadline);
    void reconnect(Time deadline);
    void lose_connection(std::string_view reason);

    void show_progress();
    void look_for_stall_reason();
    bool take_stall_reason();
    void close_as_stalled(std::string_view reason);
    void poll_gateway();
    void note_flush_failure(const wire::Record& record);
    void take_flush_answer(const wire::Record& record);
    void take_farewell(const wire::Record& farewell);
    void await_farewell(Time deadline);

    template <typename Send>
    void publish_with(std::string_view topic, std::size_t body_bytes, const PublishOptions& options,
                      Send send);
    template <typename Write>
    bool send_in_place(Bytes head, std::size_t body_bytes, bool more, const Write& write);
    bool send_frame(Bytes head, Bytes body, bool more);
    void wait_for_room();
    void request_subscription(std::uint32_t id, const Inbox::Entry& entry);
    std::uint32_t new_id();

    Session& control_session();
    void attach_again();
    bool take_call_record(wire::Record& record);
    std::optional<Event> pop_event();
    std::optional<Event> next_event();

    void step(Time deadline, int also_fd = -1);
    void step_towards_answer(Time deadline, std::string_view request);
    bool take_input();
    void take_record(wire::Record record);

    const std::vector<Dialler> diallers_;
    std::size_t next_dialler_ = 0;
    Options options_;
    wire::ConnectionRole role_;
    std::shared_ptr<Waiter> waiter_;
    HeadEncoder encoder_;
    std::vector<std::byte> staged_body_; // For a writer whose frame cannot go in place.
    Inbox inbox_;
    GatewayInfo gateway_;
    std::uint32_t last_id_ = 0;

    std::optional<Connection> connection_;
    std::string loss_reason_;
    std::optional<Time> give_up_at_;
    Time next_attempt_at_;
    Timeout backoff_{};
    enum class Leaving : std::uint8_t { no, asked, agreed } leaving_ = Leaving::no;
    // On the coarse clock.
    Duration polled_at_{};
    Duration received_at_{};
    Duration progress_shown_at_{};
    std::uint32_t progress_id_ = 0; // Of a `progress` whose answer is awaited.

    std::uint64_t frames_published_ = 0;
    std::uint64_t frames_before_connection_ = 0;
    std::uint64_t frames_settled_ = 0; // Confirmed, or covered by a failure.
    std::optional<Flush> flush_;
    std::optional<Error> flush_failure_;
    bool are_only_stored_ = false; // Some of those, as the last flush was told.

    /// One is broken if it began on an earlier connection, or settled a frame of one.
    enum class Transaction : std::uint8_t { none, open, broken } transaction_ = Transaction::none;
    std::uint64_t frames_before_transaction_ = 0;

    std::uint64_t connections_ = 0; // How many were made. The high half of a call's id.
    std::uint32_t asked_id_ = 0;
    std::optional<wire::Record> answer_;
    std::optional<std::string> agent_; // The body of `attach`, kept for reconnecting.
    std::uint64_t attach_token_ = 0;
    std::uint32_t attach_id_ = 0;
    std::unique_ptr<Session> control_;
    Time next_call_poll_{};
};

} // namespace trunkline::client
