#include "client/session/session.hh"

namespace trunkline::client {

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
    session_->flush(deadline_in(timeout));
}

Subscription Client::subscribe(std::string_view topic, const SubscribeOptions& options) {
    return session_->subscribe(topic, options);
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

} // namespace trunkline::client
