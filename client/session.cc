#include "client/session.hh"

#include "client/comma_list.hh"
#include "tls/random.hh"
#include "wire/topic.hh"

#include <poll.h>

#include <algorithm>

namespace trunkline::client {
namespace {

using wire::RecordKind;

constexpr Timeout backoff_min{20};
constexpr Timeout backoff_max{1000};

} // namespace

Session::Session(const Options& options)
    : endpoint_(options), connect_timeout_(options.connect_timeout),
      reconnect_timeout_(options.reconnect_timeout), inbox_(options.receive_queue_bytes) {
    connect();
}

Session::~Session() {
    if (connection_) {
        connection_->send();
    }
}

void Session::connect() {
    connection_.emplace(endpoint_, wire::ConnectionRole::data, waiter_,
                        deadline_in(connect_timeout_));
    gateway_ = connection_->gateway();
    give_up_at_.reset();
    backoff_ = backoff_min;
    for (const auto& [id, entry] : inbox_.entries()) {
        request_subscription(id, entry);
    }
}

/// Makes one attempt, if one is due by the deadline.
void Session::reconnect(Time deadline) {
    const std::string lost = "lost the connection to the gateway (" + loss_reason_ + ")";
    if (reconnect_timeout_ <= Timeout::zero()) {
        throw Error(ErrorCode::unreachable, lost);
    }
    if (!give_up_at_) {
        give_up_at_ = deadline_in(reconnect_timeout_);
    }
    const Time due = std::min(next_attempt_at_, *give_up_at_);
    waiter_.sleep_until(std::min(due, deadline));
    if (Clock::now() < due) {
        return;
    }
    // The jitter keeps a restarted gateway's clients from all coming back at once.
    next_attempt_at_ = deadline_in(backoff_ - backoff_ * (tls::random_u64() % 50) / 100);
    backoff_ = std::min(2 * backoff_, backoff_max);
    try {
        connect();
    } catch (const Error& error) {
        if (error.code() == ErrorCode::interrupted) {
            throw;
        }
        if (error.code() != ErrorCode::unreachable || Clock::now() >= *give_up_at_) {
            give_up_at_.reset();
            throw Error(error.code(), lost + " and " + error.what());
        }
    }
}

void Session::lose_connection(std::string_view reason) {
    loss_reason_ = reason;
    connection_.reset();
    inbox_.note_connection_lost(loss_reason_);
    if (frames_settled_ < frames_published_ && !flush_failure_) {
        flush_failure_.emplace(ErrorCode::connection_lost,
                               "frames may be lost: the connection to the gateway ended (" +
                                   loss_reason_ + ")");
    }
    frames_settled_ = frames_published_;
    flush_.reset();
}

void Session::publish(std::string_view topic, Bytes body, const PublishOptions& options) {
    Bytes head = encoder_.encode(topic, body.size(), options, gateway_.shards);
    // A connection that ended while idle is better found now, when no frame is in doubt yet.
    if (connection_ && frames_settled_ == frames_published_) {
        take_input();
    }
    // A frame that did not leave whole cannot have arrived, so it is safe to send again. Once is
    // enough, since the frame itself may be why the gateway closes.
    for (int attempt = 0; attempt < 2; ++attempt) {
        while (!connection_) {
            reconnect(never);
            head = encoder_.encode(topic, body.size(), options, gateway_.shards);
        }
        if (send_frame(head, body, options.more)) {
            ++frames_published_;
            return;
        }
    }
    throw Error(ErrorCode::connection_lost,
                "cannot publish: the connection to the gateway ended (" + loss_reason_ + ")");
}

/// False if the connection was lost first.
bool Session::send_frame(Bytes head, Bytes body, bool more) {
    const std::size_t head_bytes = head.size();
    try {
        while (connection_) {
            head = connection_->write(head);
            body = head.empty() ? connection_->write(body) : body;
            if (head.empty() && body.empty() &&
                (more ? connection_->end_reason().empty() : connection_->send())) {
                return true;
            }
            waiter_.throw_if_interrupted();
            if (!take_input()) {
                connection_->wait(inbox_.is_full() ? POLLOUT : POLLIN | POLLOUT, never);
            }
        }
        return false;
    } catch (const Error&) {
        if (head.size() == head_bytes) {
            throw;
        }
        // Half a frame cannot be taken back. Keep the rest, and interrupt the next wait instead.
        connection_->enqueue(head);
        connection_->enqueue(body);
        waiter_.interrupt();
        return true;
    }
}

void Session::flush(Time deadline) {
    // An earlier call may have left a flush on the wire, which may not cover the latest frames.
    bool has_asked = flush_.has_value();
    while (connection_ && !flush_failure_ &&
           (flush_ || !has_asked || frames_settled_ < frames_published_)) {
        if (!flush_) {
            flush_ = Flush{new_id(), frames_published_};
            connection_->request(RecordKind::flush, flush_->id);
            has_asked = true;
        }
        step_towards_answer(deadline, "flush");
        if (flush_ && Clock::now() >= deadline) {
            throw Error(ErrorCode::timed_out, "the gateway did not confirm the flush in time");
        }
    }
    if (const std::optional<Error> failure = std::exchange(flush_failure_, std::nullopt)) {
        throw Error(*failure);
    }
}

Subscription Session::subscribe(std::string_view topic, const SubscribeOptions& options) {
    check_topic(topic, gateway_.shards);
    if (options.adverts && topic != wire::global_topic) {
        throw std::invalid_argument("advertisements come on global.event alone");
    }
    const Time deadline = deadline_in(options.timeout);
    const std::uint32_t id = new_id();
    const Inbox::Entry& entry = inbox_.add(id, topic, options);
    try {
        if (connection_) {
            request_subscription(id, entry);
        }
        do {
            step_towards_answer(deadline, "subscribe");
        } while (!entry.answer && Clock::now() < deadline);
        if (!entry.answer) {
            throw Error(ErrorCode::timed_out,
                        "the gateway did not confirm the subscription in time");
        }
    } catch (const Error&) {
        unsubscribe(id);
        throw;
    }
    if (const auto* unconfirmed = std::get_if<std::string>(&*entry.answer)) {
        return {SubscriptionId{id}, split_at_commas<std::string>(*unconfirmed)};
    }
    const Error refusal = std::get<Error>(*entry.answer);
    inbox_.remove(id);
    throw Error(refusal);
}

void Session::request_subscription(std::uint32_t id, const Inbox::Entry& entry) {
    const auto when_behind =
        entry.when_behind == WhenBehind::drop ? wire::WhenBehind::drop : wire::WhenBehind::wait;
    const std::string body = static_cast<char>(entry.topic.size()) + entry.topic;
    const std::uint8_t flags =
        static_cast<std::uint8_t>(when_behind) | (entry.wants_adverts ? wire::with_adverts : 0U);
    connection_->request(RecordKind::subscribe, id, flags, bytes_of(body));
}

void Session::unsubscribe(std::uint32_t id) {
    if (inbox_.remove(id) && connection_) {
        connection_->request(RecordKind::unsubscribe, id);
        connection_->send();
    }
}

std::uint32_t Session::new_id() {
    do {
        ++last_id_;
    } while (last_id_ == 0 || inbox_.entries().contains(last_id_));
    return last_id_;
}

std::optional<Event> Session::receive(Timeout timeout) {
    if (std::optional<Event> queued = inbox_.pop()) {
        return queued;
    }
    const Time deadline = deadline_in(timeout);
    try {
        do {
            step(deadline);
            if (std::optional<Event> event = inbox_.pop()) {
                return event;
            }
        } while (Clock::now() < deadline);
    } catch (const Error& error) {
        if (error.code() != ErrorCode::interrupted) {
            throw;
        }
    }
    return std::nullopt;
}

/// Sends, and then reads or waits once.
void Session::step(Time deadline) {
    waiter_.throw_if_interrupted();
    if (!connection_) {
        reconnect(deadline);
        return;
    }
    connection_->send();
    if (!take_input() && connection_->wait(POLLIN, deadline)) {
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

/// Reads once if there is room. False if nothing changed, so that the caller should wait.
bool Session::take_input() {
    // An ended connection is read out even so: the kernel holds little, and the reason comes last.
    const bool may_read = !inbox_.is_full() || !connection_->end_reason().empty();
    bool has_changed = may_read && connection_->read();
    while (connection_) {
        std::optional<Record> record = connection_->next_record();
        if (!record) {
            break;
        }
        take_record(std::move(*record));
        has_changed = true;
    }
    if (!has_changed && !connection_->end_reason().empty()) {
        lose_connection(connection_->end_reason());
        return true;
    }
    return has_changed;
}

void Session::take_record(Record record) {
    const wire::RecordHeader header = record.header;
    const bool is_error = header.kind == RecordKind::error;
    if (is_error && header.id == 0) {
        lose_connection(text_of(record.body));
    } else if (flush_ && header.id == flush_->id && (is_error || header.kind == RecordKind::done)) {
        if (is_error && !flush_failure_) {
            flush_failure_.emplace(ErrorCode::refused, std::string(text_of(record.body)));
        }
        frames_settled_ = flush_->frames;
        flush_.reset();
    } else if (!inbox_.accept(std::move(record))) {
        lose_connection("the gateway sent a malformed record");
    }
}

} // namespace trunkline::client
