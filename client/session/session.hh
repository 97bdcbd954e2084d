#pragma once

#include "client/session/head_encoder.hh"
#include "client/session/inbox.hh"
#include "client/transport/connection.hh"
#include "client/transport/poller.hh"
#include "wire/call.hh"

namespace trunkline::client {

/// These throw std::invalid_argument.
void check_node(std::string_view node);
void check_payload(std::string_view payload);

/// A request and the wait for its answer. Give it to Session::await() or Session::start().
struct Exchange {
    Session* session = nullptr; // Whose connection it uses.
    Time deadline;
    std::string action;   // It finishes "cannot ...".
    std::string lateness; // The reason for `timed_out`.
    /// Sends the request when it can, and gives the answer once that has come. Throws Error.
    std::function<std::optional<std::string>()> check;
    /// Cleans up after one that ends without an answer.
    std::function<void()> abandon = [] {};
};

/// The state behind a Client or a Control. It outlives connections, and makes them again.
class Session {
public:
    /// `owner` is for the second connection of a Client, which carries its calls.
    Session(const Options& options, wire::ConnectionRole role, Session* owner = nullptr);
    Session(const Session&) = delete;
    ~Session();

    /// False if none of the frame had left by the deadline.
    bool publish(std::string_view topic, Bytes body, const PublishOptions& options, Time deadline);
    void publish(std::string_view topic, std::size_t body_bytes, const BodyWriter& write,
                 const PublishOptions& options);
    Exchange flush(wire::FlushLevel level, Time deadline);
    void settle(const Message& message, bool with_earlier, wire::Outcome outcome);
    /// False if there was no connection by the deadline.
    bool begin(Time deadline);
    Exchange commit(Time deadline);
    void rollback();
    /// The subscription's id. The answer lists the gateways that did not confirm it.
    std::pair<std::uint32_t, Exchange> subscribe(Inbox::Entry asked);
    bool has_subscription(std::uint32_t id) const { return inbox_.entries().contains(id); }
    void unsubscribe(std::uint32_t id);
    std::optional<Event> receive(Timeout timeout);
    /// The same, but it throws `interrupted`, and leaves a browser's end for take_browsed().
    std::optional<Event> await_event(Timeout timeout);
    std::uint32_t take_browsed() { return inbox_.take_browsed(); }
    const auto& message_memory() const { return inbox_.message_memory(); }
    void interrupt() noexcept { waiter_->interrupt(); }
    bool is_connected() const { return connection_.has_value(); }
    const GatewayInfo& gateway() const { return gateway_; }

    /// This session, or the control session beside it, as the gateway's settings ask.
    Session& for_calls();
    Session& for_serving();

    struct Request {
        wire::RecordKind kind;
        std::uint8_t flags = 0;
        std::string body;
    };
    /// `action` finishes "cannot ..." in the reason for a failure.
    Exchange ask(Request request, Time deadline, std::string action);
    Exchange call(std::uint8_t flags, wire::CallFields fields, const CallOptions& options);
    Exchange remove_durable(std::string_view name);
    Exchange attach(std::string_view name, Time deadline);
    void answer(const Call& call, wire::Fault fault, std::string_view payload);

    /// Throws Error unless it succeeds.
    static std::string await(Exchange exchange);
    /// The same in parts. It stays open while finish() gives nothing, or throws `interrupted` or
    /// `must_reconnect`.
    std::uint64_t start(Exchange exchange);
    std::optional<std::string> finish(std::uint64_t id, Time until);
    void abandon(std::uint64_t id);
    bool is_open(std::uint64_t id) const { return started_.contains(id); }

    int descriptor();
    void process();
    /// Before any call that may leave work for process().
    void note_use() {
        if (poller_) {
            poller_->set_ready(true);
        }
    }
    void make_deferred_attempt();

private:
    /// The one flush on the wire, and how many frames had been published before it.
    struct Flush {
        std::uint32_t id;
        std::uint64_t frames;
        wire::FlushLevel level;
    };

    struct Started {
        Exchange exchange;
        std::uint64_t changes_seen; // Its session's, when it was last checked.
    };

    struct Asked {
        std::optional<Request> unsent;
        std::uint64_t connection = 0; // That it was sent on.
        std::optional<wire::Record> answer;
    };

    enum class Sent : std::uint8_t { whole, no_room, connection_lost };

    void attempt(std::function<void()> connecting);
    void connect(Time deadline = never);
    void open_any(Time deadline);
    void open(const Dialler& dialler, Time deadline);
    void reconnect(Time deadline);
    void reconnect_now();
    bool await_connection(Time deadline);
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
    bool publish_with(std::string_view topic, std::size_t body_bytes, const PublishOptions& options,
                      Time deadline, Send send);
    template <typename Write>
    Sent send_in_place(Bytes head, std::size_t body_bytes, bool more, Time deadline,
                       const Write& write);
    Sent send_frame(Bytes head, Bytes body, bool more, Time deadline);
    bool wait_for_room(Time deadline);
    void request_subscription(std::uint32_t id, const Inbox::Entry& entry);
    std::uint32_t new_id();

    Session& control_session();
    bool send_request(std::uint32_t id, Time deadline);
    void attach_again();
    bool take_call_record(wire::Record& record);
    std::optional<Event> pop_event();
    std::optional<Event> next_event();

    static std::optional<std::string> advance(Exchange& exchange, Time until);
    void watch();
    bool watch_connection(Poller& poller, Time& wake_at);
    Poller::Slot slot() const;
    bool is_listening() const;
    bool wants_events() const;
    bool is_asking() const;

    void send_pending();
    bool may_read() const;
    void step(Time deadline, int also_fd = -1);
    void step_towards_answer(Time deadline, std::string_view request);
    bool take_input();
    void take_record(wire::Record record);

    Session& owner_; // Itself, unless it is the second connection of another.
    std::vector<Dialler> diallers_;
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
    /// Each flush that is open when a failure is reported gets it too.
    std::optional<Error> reported_flush_failure_;
    std::uint64_t flush_failures_reported_ = 0;
    bool are_only_stored_ = false; // Some of those, as the last flush was told.

    /// One is broken if it began on an earlier connection, or settled a frame of one.
    enum class Transaction : std::uint8_t { none, open, broken } transaction_ = Transaction::none;
    std::uint64_t frames_before_transaction_ = 0;

    std::uint64_t connections_ = 0; // How many were made. The high half of a call's id.
    std::map<std::uint32_t, Asked> asked_;
    std::optional<std::string> agent_; // The body of `attach`, kept for reconnecting.
    std::uint64_t attach_token_ = 0;
    std::uint32_t attach_id_ = 0;
    std::unique_ptr<Session> control_;
    Time next_call_poll_{};

    std::uint64_t changes_ = 0; // Counts whatever may have ended an exchange.
    bool is_read_out_ = false;  // The last read found nothing.
    // The rest is used only in an owner.
    std::optional<Poller> poller_;
    bool wants_events_ = true;
    bool wants_room_ = false;
    std::map<std::uint64_t, Started> started_;
    std::uint64_t last_started_ = 0;
    std::function<void()> deferred_attempt_;
};

} // namespace trunkline::client
