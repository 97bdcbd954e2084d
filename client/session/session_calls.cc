// The part of a Session that makes requests, and serves calls.

#include "base/os/random.hh"
#include "client/session/session.hh"
#include "wire/call.hh"

#include <poll.h>

namespace trunkline::client {
namespace {

using wire::RecordKind;

Error failure_to(std::string_view action, ErrorCode code, std::string_view reason) {
    return {code, std::string("cannot ").append(action).append(": ").append(reason)};
}

Error error_in(const wire::Record& record, std::string_view action) {
    const std::string reason(text_of(record.body));
    switch (static_cast<wire::Fault>(record.header.flags)) {
    case wire::Fault::no_such_node:
        return {ErrorCode::no_such_node, reason};
    case wire::Fault::unreachable:
        return {ErrorCode::no_answer, reason};
    case wire::Fault::timed_out:
        return {ErrorCode::timed_out, reason};
    case wire::Fault::failed:
        return {ErrorCode::call_failed, reason};
    case wire::Fault::rolled_back:
        return {ErrorCode::rolled_back, reason};
    case wire::Fault::lost:
        return {ErrorCode::lost, reason};
    case wire::Fault::busy:
        return failure_to(action, ErrorCode::busy, reason);
    default:
        return failure_to(action, ErrorCode::refused, reason);
    }
}

} // namespace

Session& Session::control_session() {
    if (!control_) {
        control_ = std::make_unique<Session>(options_, wire::ConnectionRole::control, waiter_);
    }
    return *control_;
}

Session& Session::for_calls() {
    return role_ == wire::ConnectionRole::control || gateway_.shares_calls ? *this
                                                                           : control_session();
}

// An agent stays where it attached, though a later gateway's settings may differ.
Session& Session::for_serving() {
    if (control_ && control_->agent_) {
        return *control_;
    }
    return role_ == wire::ConnectionRole::control || agent_ || gateway_.shares_serving
               ? *this
               : control_session();
}

std::string Session::ask(Request request, Time deadline, std::string_view action) {
    waiter_->throw_if_interrupted();
    // A connection that ended while idle is better found now, when no request is in doubt yet.
    // One read takes what came before the end, and the next finds it.
    if (connection_ && take_input() && connection_) {
        take_input();
    }
    await_farewell(deadline);
    if (!connection_) {
        connect(deadline);
    }
    answer_.reset();
    asked_id_ = new_id();
    connection_->request(request.kind, asked_id_, request.flags, bytes_of(request.body));
    do {
        step_towards_answer(deadline, action);
    } while (!answer_ && connection_ && Clock::now() < deadline);
    asked_id_ = 0;

    const std::optional<wire::Record> answer = std::exchange(answer_, std::nullopt);
    if (!answer) {
        throw connection_
            ? failure_to(action, ErrorCode::timed_out, "the gateway did not answer in time")
            : failure_to(action, ErrorCode::connection_lost,
                         "the connection to the gateway ended (" + loss_reason_ + ")");
    }
    if (answer->header.kind == RecordKind::error) {
        throw error_in(*answer, action);
    }
    return std::string(text_of(answer->body));
}

std::string Session::attach(std::string_view name, Time deadline) {
    if (name.find('\0') != std::string_view::npos) {
        throw std::invalid_argument("an agent's name cannot hold a zero byte");
    }
    attach_token_ = attach_token_ != 0 ? attach_token_ : random_u64();
    const std::string attachment = wire::Attachment{name, attach_token_}.encode();
    std::string node = ask({RecordKind::attach, 0, attachment}, deadline, "attach");
    agent_ = attachment;
    return node;
}

void Session::attach_again() {
    attach_id_ = new_id();
    connection_->request(RecordKind::attach, attach_id_, 0, bytes_of(*agent_));
}

void Session::answer(const Call& call, wire::Fault fault, std::string_view payload) {
    if (!connection_ || call.id >> 32U != connections_) {
        return;
    }
    connection_->request(RecordKind::answer, static_cast<std::uint32_t>(call.id),
                         static_cast<std::uint8_t>(fault), bytes_of(payload));
    while (connection_ && !connection_->send()) {
        if (!take_input()) {
            connection_->wait(inbox_.is_full() ? POLLOUT : POLLIN | POLLOUT, never);
        }
    }
}

/// False if the record is about something else.
bool Session::take_call_record(wire::Record& record) {
    const auto [body_bytes, id, kind, flags, reserved] = record.header;
    if (kind == RecordKind::incoming) {
        if (const auto fields = wire::CallFields::parse(record.body)) {
            inbox_.push(Call{std::string(fields->node), std::string(fields->tenant),
                             std::string(fields->action), std::string(fields->payload),
                             (flags & wire::one_way) != 0, Timeout(fields->timeout_ms),
                             connections_ << 32U | id});
        } else {
            lose_connection("the gateway sent a malformed call");
        }
    } else if (id != 0 && id == asked_id_ &&
               (kind == RecordKind::done || kind == RecordKind::error)) {
        answer_ = std::move(record);
    } else if (agent_ && id == attach_id_ && kind == RecordKind::error) {
        agent_.reset();
        inbox_.push(error_in(record, "attach again"));
    } else {
        return false;
    }
    return true;
}

// Automatic answers are sent here, because a call can be read while a frame is half written.
std::optional<Event> Session::pop_event() {
    while (true) {
        std::optional<Event> event = inbox_.pop();
        const Call* call = event ? std::get_if<Call>(&*event) : nullptr;
        if (call != nullptr && call->action == "ping") {
            answer(*call, {},
                   R"({"action":"pong","type":"agent","remote_ts":)" +
                       std::to_string(wall_clock_ms()) + "}");
            continue;
        }
        if (call != nullptr && call->is_one_way) {
            answer(*call, {}, {});
        }
        return event;
    }
}

} // namespace trunkline::client
