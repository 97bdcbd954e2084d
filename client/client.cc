#include "client/session/session.hh"

namespace trunkline::client {

using wire::RecordKind;

Error::Error(ErrorCode code, const std::string& reason) : runtime_error(reason), code_(code) {}
Error::~Error() = default;

Client::Client(const Options& options)
    : Rpc(std::make_unique<Session>(options, wire::ConnectionRole::data)) {}

void Client::publish(std::string_view topic, Bytes body, const PublishOptions& options) {
    session_->publish(topic, body, options);
}

void Client::publish(std::string_view topic, std::string_view body, const PublishOptions& options) {
    session_->publish(topic, bytes_of(body), options);
}

void Client::publish_in_place(std::string_view topic, std::size_t body_bytes,
                              const BodyWriter& write, const PublishOptions& options) {
    session_->publish(topic, body_bytes, write, options);
}

void Client::flush(Timeout timeout) {
    session_->flush(wire::FlushLevel::delivered, deadline_in(timeout));
}

void Client::flush_stored(Timeout timeout) {
    session_->flush(wire::FlushLevel::stored, deadline_in(timeout));
}

Subscription Client::subscribe(std::string_view topic, const SubscribeOptions& options) {
    return session_->subscribe({}, topic, options);
}

Subscription Client::subscribe_durable(std::string_view name, std::string_view topic,
                                       const SubscribeOptions& options) {
    if (name.empty() || name.size() > wire::durable_name_bytes_max) {
        throw std::invalid_argument("a durable subscription's name must have 1 to 512 bytes");
    }
    return session_->subscribe(name, topic, options);
}

void Client::settle(const Message& message) {
    session_->settle(message, false);
}

void Client::settle_through(const Message& message) {
    session_->settle(message, true);
}

void Client::remove_durable(std::string_view name) {
    call(gateway(), "storeremove", name);
}

void Client::unsubscribe(SubscriptionId id) {
    session_->unsubscribe(static_cast<std::uint32_t>(id));
}

std::optional<Event> Client::receive(Timeout timeout) {
    return session_->receive(timeout);
}

bool Client::is_connected() const noexcept {
    return session_->is_connected();
}

std::string Client::gateway() const {
    return session_->gateway().node;
}

unsigned Client::shards() const noexcept {
    return session_->gateway().shards;
}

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
