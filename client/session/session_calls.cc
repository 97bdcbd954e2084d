// The part of a Session that makes requests, and serves calls.

#include "base/os/random.hh"
#include "client/session/session.hh"

#include <poll.h>

#include <algorithm>

namespace trunkline::client {
namespace {

using wire::RecordKind;

/// The gateway ends a call at its timeout, and knows better than we do why.
constexpr Timeout gateways_grace = std::chrono::seconds(1);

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

void check_node(std::string_view node) {
    if (node.empty() || node.size() > UINT8_MAX) {
        throw std::invalid_argument("a node id must have 1 to 255 bytes");
    }
}

void check_payload(std::string_view payload) {
    static_assert(payload_bytes_max == wire::call_bytes_max);
    if (payload.size() > payload_bytes_max) {
        throw std::invalid_argument("a call or an answer can have at most 256 KiB");
    }
}

Session& Session::control_session() {
    if (!control_) {
        attempt([this] {
            control_ = std::make_unique<Session>(options_, wire::ConnectionRole::control, this);
        });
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

Exchange Session::ask(Request request, Time deadline, std::string action) {
    // A connection that ended while idle is better found now, when no request is in doubt yet.
    // One read takes what came before the end, and the next finds it.
    if (connection_ && take_input() && connection_) {
        take_input();
    }
    const std::uint32_t id = new_id();
    asked_[id].unsent = std::move(request);
    const auto check = [this, id, deadline, action]() -> std::optional<std::string> {
        if (!send_request(id, deadline)) {
            return std::nullopt;
        }
        const Asked& asked = asked_.at(id);
        if (!asked.answer && connection_ && connections_ == asked.connection) {
            return std::nullopt;
        }
        const std::optional<wire::Record> answer = std::move(asked_.extract(id).mapped().answer);
        if (!answer) {
            throw failure_to(action, ErrorCode::connection_lost,
                             "the connection to the gateway ended (" + loss_reason_ + ")");
        }
        if (answer->header.kind == RecordKind::error) {
            throw error_in(*answer, action);
        }
        return std::string(text_of(answer->body));
    };
    std::string lateness = "cannot " + action + ": the gateway did not answer in time";
    return {this,
            deadline,
            std::move(action),
            std::move(lateness),
            check,
            [this, id] { asked_.erase(id); }};
}

/// Sends it unless that is done. False while it must wait for a gateway that is stopping.
bool Session::send_request(std::uint32_t id, Time deadline) {
    Asked& asked = asked_.at(id);
    if (asked.unsent && leaving_ == Leaving::no) {
        waiter_->throw_if_interrupted();
        if (!connection_) {
            attempt([this, deadline] { connect(deadline); });
        }
        const Request request = *std::exchange(asked.unsent, std::nullopt);
        connection_->request(request.kind, id, request.flags, bytes_of(request.body));
        asked.connection = connections_;
    }
    return !asked.unsent;
}

Exchange Session::call(std::uint8_t flags, wire::CallFields fields, const CallOptions& options) {
    check_node(fields.node);
    check_payload(fields.payload);
    if (std::max(fields.action.size(), options.tenant.size()) > UINT8_MAX) {
        throw std::invalid_argument("an action or a tenant can have at most 255 bytes");
    }
    const Timeout timeout = std::clamp(options.timeout, Timeout(1), Timeout(UINT32_MAX));
    fields.timeout_ms = static_cast<std::uint32_t>(timeout.count());
    fields.tenant = options.tenant;
    return for_calls().ask({RecordKind::call, flags, fields.encode()},
                           deadline_in(timeout + gateways_grace),
                           std::string("call ").append(fields.node));
}

Exchange Session::remove_durable(std::string_view name) {
    return call(0, {.node = gateway_.node, .action = "durableremove", .payload = name}, {});
}

Exchange Session::attach(std::string_view name, Time deadline) {
    if (name.size() > UINT8_MAX) {
        throw std::invalid_argument("an agent's name can have at most 64 bytes");
    }
    if (name.find('\0') != std::string_view::npos) {
        throw std::invalid_argument("an agent's name cannot hold a zero byte");
    }
    Session& server = for_serving();
    server.attach_token_ = server.attach_token_ != 0 ? server.attach_token_ : random_u64();
    const std::string attachment = wire::Attachment{name, server.attach_token_}.encode();
    Exchange exchange = server.ask({RecordKind::attach, 0, attachment}, deadline, "attach");
    exchange.check = [&server, attachment, check = std::move(exchange.check)] {
        std::optional<std::string> node = check();
        if (node) {
            server.agent_ = attachment;
        }
        return node;
    };
    return exchange;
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
    while (connection_ && !connection_->send() && !owner_.poller_) {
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
    } else if (asked_.contains(id) && (kind == RecordKind::done || kind == RecordKind::error)) {
        asked_.at(id).answer = std::move(record);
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
