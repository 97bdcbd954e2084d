#include "client/session/session.hh"

#include "base/os/random.hh"
#include "wire/wildcard.hh"

#include <poll.h>

#include <algorithm>

namespace trunkline::client {
namespace {

using wire::RecordKind;

constexpr Timeout backoff_min{20};
constexpr Timeout backoff_max{1000};

/// Polling for calls costs a system call, so it is not done for every queued frame.
constexpr Duration call_poll_interval = std::chrono::microseconds(200);

std::string loss_of_connection(const std::string& reason) {
    return "lost the connection to the gateway (" + reason + ")";
}

} // namespace

Session::Session(const Options& options, wire::ConnectionRole role, Session* owner)
    : owner_(owner != nullptr ? *owner : *this), diallers_(Dialler::all_in(options)),
      options_(options), role_(role),
      waiter_(owner != nullptr ? owner->waiter_
                               : std::make_shared<Waiter>(options.should_interrupt)),
      inbox_(options.receive_queue_bytes) {
    connect();
}

Session::~Session() {
    if (connection_) {
        for (const auto& [id, entry] : inbox_.entries()) {
            if (entry.settles()) {
                connection_->request(RecordKind::unsubscribe, id, 0,
                                     object_bytes(entry.frames_seen));
            }
        }
        connection_->send();
    }
}

void Session::open(const Dialler& dialler, Time deadline) {
    deadline = std::min(deadline, deadline_in(options_.connect_timeout));
    const bool wants_rings =
        options_.shared_memory && role_ == wire::ConnectionRole::data && dialler.tls() == nullptr;
    try {
        connection_.emplace(dialler, role_, wants_rings, *waiter_, deadline);
    } catch (const Connection::NoRings&) {
        connection_.emplace(dialler, role_, false, *waiter_, deadline);
    }
}

/// Connecting is the one thing that cannot be done a little at a time.
void Session::attempt(std::function<void()> connecting) {
    if (options_.manual_reconnect) {
        owner_.deferred_attempt_ = std::move(connecting);
        throw Error(ErrorCode::must_reconnect, "a connection to the gateway has to be made first");
    }
    connecting();
}

void Session::make_deferred_attempt() {
    if (const std::function<void()> connecting = std::exchange(deferred_attempt_, {})) {
        connecting();
    }
}

void Session::connect(Time deadline) {
    open_any(deadline);
    ++changes_;
    is_read_out_ = false;
    frames_before_connection_ = frames_published_;
    ++connections_;
    received_at_ = coarse_clock();
    if (gateway_.node == connection_->gateway().node) {
        inbox_.note_same_gateway();
    }
    gateway_ = connection_->gateway();
    give_up_at_.reset();
    backoff_ = backoff_min;
    for (const auto& [id, entry] : inbox_.entries()) {
        request_subscription(id, entry);
    }
    if (transaction_ != Transaction::none) { // So that the rest of it is not published either.
        transaction_ = Transaction::broken;
        connection_->request(RecordKind::begin, new_id());
    }
    if (agent_) {
        attach_again();
    }
}

/// Makes one attempt, if one is due by the deadline.
void Session::reconnect(Time deadline) {
    if (options_.reconnect_timeout <= Timeout::zero()) {
        throw Error(ErrorCode::unreachable, loss_of_connection(loss_reason_));
    }
    if (!give_up_at_) {
        give_up_at_ = deadline_in(options_.reconnect_timeout);
    }
    const Time due = std::min(next_attempt_at_, *give_up_at_);
    waiter_->sleep_until(std::min(due, deadline));
    if (Clock::now() >= due) {
        attempt([this] { reconnect_now(); });
    }
}

void Session::reconnect_now() {
    // The jitter keeps a restarted gateway's clients from all coming back at once.
    next_attempt_at_ = deadline_in(backoff_ - backoff_ * (random_u64() % 50) / 100);
    backoff_ = std::min(2 * backoff_, backoff_max);
    try {
        connect();
    } catch (const Error& error) {
        if (error.code() == ErrorCode::interrupted) {
            throw;
        }
        if (error.code() != ErrorCode::unreachable || Clock::now() >= *give_up_at_) {
            give_up_at_.reset();
            throw Error(error.code(), loss_of_connection(loss_reason_) + " and " + error.what());
        }
    }
}

/// False unless there is one by the deadline, to a gateway that is not stopping.
bool Session::await_connection(Time deadline) {
    await_farewell(deadline);
    while (!connection_) {
        reconnect(deadline);
        if (Clock::now() >= deadline) {
            break;
        }
    }
    return connection_ && leaving_ == Leaving::no;
}

void Session::lose_connection(std::string_view reason) {
    loss_reason_ = reason;
    if (owner_.poller_) {
        owner_.poller_->watch(slot(), connection_->fd(), 0);
    }
    ++changes_;
    connection_.reset();
    leaving_ = Leaving::no;
    inbox_.note_connection_lost(loss_reason_);
    if (frames_settled_ < frames_published_ &&
        (!flush_failure_ || flush_failure_->code() == ErrorCode::held)) {
        flush_failure_.emplace(ErrorCode::connection_lost,
                               "frames may be lost: the connection to the gateway ended (" +
                                   loss_reason_ + ")");
    }
    if (std::exchange(are_only_stored_, false) && !flush_failure_) {
        flush_failure_.emplace(
            ErrorCode::held, "frames were still in the gateway's store when the connection ended");
    }
    frames_settled_ = frames_published_;
    flush_.reset();
}

void Session::settle(const Message& message, bool with_earlier, wire::Outcome outcome) {
    const auto id = static_cast<std::uint32_t>(message.subscription());
    const auto entry = inbox_.entries().find(id);
    if (connection_ && entry != inbox_.entries().end() && entry->second.settles() &&
        message.connection_ == inbox_.connections_lost()) {
        const wire::Settlement settlement{with_earlier ? 1 : message.number_, message.number_};
        connection_->request(RecordKind::settle, id, static_cast<std::uint8_t>(outcome),
                             object_bytes(settlement));
        connection_->send();
    } else if (transaction_ == Transaction::open &&
               (entry == inbox_.entries().end() || entry->second.settles())) {
        transaction_ = Transaction::broken;
    }
}

std::pair<std::uint32_t, Exchange> Session::subscribe(Inbox::Entry asked) {
    const std::string& topic = asked.topic;
    const SubscribeOptions& options = asked.options;
    check_name(topic, gateway_.shards, wire::wildcard_error(topic));
    if (options.adverts && !topic.ends_with(wire::global_topic)) {
        throw std::invalid_argument("advertisements come on global.event alone");
    }
    if (options.selector.size() > wire::selector_bytes_max ||
        options.pattern.size() > wire::body_pattern_bytes_max) {
        throw std::invalid_argument(
            "a selector can have at most 8,192 bytes, and a body pattern 1,024");
    }
    const Time deadline = deadline_in(options.timeout);
    const std::uint32_t id = new_id();
    const Inbox::Entry& entry = inbox_.add(id, std::move(asked));
    if (connection_) {
        request_subscription(id, entry);
    }
    const auto check = [this, id]() -> std::optional<std::string> {
        const auto found = inbox_.entries().find(id);
        if (found == inbox_.entries().end()) {
            return ""; // It has begun and ended since the last check, as a short browse can.
        }
        if (!found->second.answer) {
            return std::nullopt;
        }
        if (const auto* unconfirmed = std::get_if<std::string>(&*found->second.answer)) {
            return *unconfirmed;
        }
        const Error refusal = std::get<Error>(*found->second.answer);
        inbox_.remove(id);
        throw Error(refusal);
    };
    return {id,
            {this, deadline, "subscribe", "the gateway did not confirm the subscription in time",
             check, [this, id] { unsubscribe(id); }}};
}

void Session::request_subscription(std::uint32_t id, const Inbox::Entry& entry) {
    const SubscribeOptions& options = entry.options;
    const auto when_behind =
        options.when_behind == WhenBehind::drop ? wire::WhenBehind::drop : wire::WhenBehind::wait;
    const std::string body = wire::Terms{entry.topic, options.selector, options.pattern,
                                         entry.durable_name, entry.taking}
                                 .encode();
    const std::uint8_t flags =
        static_cast<std::uint8_t>(when_behind) | (options.adverts ? wire::with_adverts : 0U);
    connection_->request(RecordKind::subscribe, id, flags, bytes_of(body));
}

void Session::unsubscribe(std::uint32_t id) {
    const auto entry = inbox_.entries().find(id);
    const std::uint64_t seen = entry != inbox_.entries().end() ? entry->second.frames_seen : 0;
    if (inbox_.remove(id) && connection_) {
        connection_->request(RecordKind::unsubscribe, id, 0, object_bytes(seen));
        connection_->send();
    }
}

std::uint32_t Session::new_id() {
    do {
        ++last_id_;
    } while (last_id_ == 0 || inbox_.entries().contains(last_id_));
    return last_id_;
}

/// Calls to this agent go ahead of the frames that are queued.
std::optional<Event> Session::next_event() {
    if (control_ && Clock::now() >= next_call_poll_) {
        next_call_poll_ = Clock::now() + call_poll_interval;
        if (control_->agent_) {
            control_->step(Time{});
        }
        if (std::optional<Event> call = control_->pop_event()) {
            next_call_poll_ = {};
            return call;
        }
    }
    return pop_event();
}

std::optional<Event> Session::receive(Timeout timeout) {
    try {
        std::optional<Event> event = await_event(timeout);
        inbox_.take_browsed();
        return event;
    } catch (const Error& error) {
        if (error.code() != ErrorCode::interrupted) {
            throw;
        }
    }
    return std::nullopt;
}

std::optional<Event> Session::await_event(Timeout timeout) {
    wants_events_ = true;
    show_progress();
    if (std::optional<Event> queued = next_event(); queued || inbox_.browsed() != 0) {
        return queued;
    }
    const Time deadline = deadline_in(timeout);
    do {
        if (!control_ || !control_->agent_) {
            step(deadline);
        } else if (control_->connection_) {
            step(std::min(deadline, control_->inbox_.is_empty() ? never : Time{}),
                 control_->connection_->fd());
        } else {
            step(std::min(deadline, control_->next_attempt_at_));
        }
        next_call_poll_ = {};
        if (std::optional<Event> event = next_event(); event || inbox_.browsed() != 0) {
            return event;
        }
    } while (Clock::now() < deadline);
    watch();
    return std::nullopt;
}

// `leave` is answered here, because it can be read while a frame is half written.
void Session::send_pending() {
    if (leaving_ == Leaving::asked) {
        leaving_ = Leaving::agreed;
        connection_->request(RecordKind::leave, new_id());
    }
    connection_->send();
}

/// Sends, and then reads or waits once. The wait also ends if `also_fd` is readable.
void Session::step(Time deadline, int also_fd) {
    waiter_->throw_if_interrupted();
    if (!connection_) {
        reconnect(deadline);
        return;
    }
    send_pending();
    if (!take_input() && connection_->wait(POLLIN, deadline, also_fd)) {
        take_input();
    }
}

void Session::step_towards_answer(Time deadline, std::string_view request) {
    if (inbox_.is_full()) {
        if (connection_) {
            connection_->send();
        }
        throw Error(ErrorCode::queue_full,
                    std::string(request) + " cannot finish until queued frames are received");
    }
    step(deadline);
}

// A connection that has closed or is closing is read even if the inbox is full: little is left in
// it, and the reason for the close comes last.
bool Session::may_read() const {
    return !inbox_.is_full() || leaving_ != Leaving::no || !connection_->end_reason().empty();
}

/// Reads once if there is room. False if nothing changed, so that the caller should wait.
bool Session::take_input() {
    if (take_stall_reason()) {
        return true;
    }
    const bool reads = may_read();
    bool has_changed = reads && connection_->read();
    while (connection_) {
        std::optional<wire::Record> record = connection_->next_record();
        if (!record) {
            break;
        }
        take_record(std::move(*record));
        has_changed = true;
    }
    is_read_out_ = reads && !has_changed;
    changes_ += has_changed ? 1 : 0;
    if (!has_changed && !connection_->end_reason().empty()) {
        if (!take_stall_reason()) {
            lose_connection(connection_->end_reason());
        }
        return true;
    }
    return has_changed;
}

void Session::take_record(wire::Record record) {
    const wire::RecordHeader header = record.header;
    const bool is_error = header.kind == RecordKind::error;
    if (is_error && header.id == 0 && wire::Fault{header.flags} == wire::Fault::stalled) {
        close_as_stalled(text_of(record.body));
    } else if (is_error && header.id == 0) {
        lose_connection(text_of(record.body));
    } else if (header.kind == RecordKind::leave) {
        leaving_ = std::max(leaving_, Leaving::asked);
    } else if (header.kind == RecordKind::farewell) {
        take_farewell(record);
    } else if (header.kind == RecordKind::done && header.id == progress_id_) {
        progress_id_ = 0;
    } else if (flush_ && header.id == flush_->id && (is_error || header.kind == RecordKind::done)) {
        take_flush_answer(record);
    } else if (!take_call_record(record) && !inbox_.accept(std::move(record))) {
        lose_connection("the gateway sent a malformed record");
    }
}

} // namespace trunkline::client
