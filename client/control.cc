#include "client/session/session.hh"

namespace trunkline::client {

using wire::RecordKind;

Control::Control(const Options& options)
    : Rpc(std::make_unique<Session>(options, wire::ConnectionRole::control)) {}

std::string Control::status(Timeout timeout) {
    return session_->ask({RecordKind::status}, deadline_in(timeout), "get the gateway's status");
}

std::string Control::routes(Timeout timeout) {
    return session_->ask({RecordKind::routes}, deadline_in(timeout), "get the gateway's routes");
}

std::string Control::ping(std::string_view node, Timeout timeout) {
    check_node(node);
    return session_->ask({RecordKind::ping, 0, node}, deadline_in(timeout),
                         std::string("ping ").append(node));
}

std::string Control::reload(Timeout timeout) {
    return session_->ask({RecordKind::reload}, deadline_in(timeout), "reload the gateway");
}

std::optional<Call> Control::receive(Timeout timeout) {
    std::optional<Event> event = session_->receive(timeout);
    return event ? std::optional(std::get<Call>(std::move(*event))) : std::nullopt;
}

} // namespace trunkline::client
