#include "client/control_session.hh"

namespace trunkline::client {
namespace {

using wire::RecordKind;

std::string report(ControlSession& session, RecordKind kind, Timeout timeout,
                   const std::string& action) {
    ControlSession::Answer answer = session.ask(kind, {}, deadline_in(timeout), action);
    if (answer.is_refusal) {
        throw Error(ErrorCode::refused, "cannot " + action + ": " + answer.text);
    }
    return std::move(answer.text);
}

/// An `error` record has no code, so these words are part of the protocol.
ErrorCode code_of_failed_ping(std::string_view reason) {
    if (reason.starts_with("no such node")) {
        return ErrorCode::no_such_node;
    }
    const bool is_lost =
        reason.starts_with("no answer from ") || reason.ends_with(" is unreachable");
    return is_lost ? ErrorCode::no_answer : ErrorCode::refused;
}

} // namespace

Control::Control(const Options& options) : session_(std::make_unique<ControlSession>(options)) {}
Control::Control(Control&& other) noexcept = default;
Control& Control::operator=(Control&& other) noexcept = default;
Control::~Control() = default;

std::string Control::status(Timeout timeout) {
    return report(*session_, RecordKind::status, timeout, "get the gateway's status");
}

std::string Control::routes(Timeout timeout) {
    return report(*session_, RecordKind::routes, timeout, "get the gateway's routes");
}

std::string Control::ping(std::string_view node, Timeout timeout) {
    if (node.empty() || node.size() > wire::request_bytes_max) {
        throw std::invalid_argument("a node id cannot be empty or over 32 KiB");
    }
    ControlSession::Answer answer = session_->ask(
        RecordKind::ping, bytes_of(node), deadline_in(timeout), std::string("ping ").append(node));
    if (answer.is_refusal) {
        throw Error(code_of_failed_ping(answer.text), answer.text);
    }
    return std::move(answer.text);
}

void Control::interrupt() noexcept {
    session_->interrupt();
}

} // namespace trunkline::client
