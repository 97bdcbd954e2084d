#include "base/text/words.hh"
#include "client/session/session.hh"
#include "client/session/subscribing.hh"

namespace trunkline::client {

using wire::RecordKind;

namespace {

Subscription await_subscription(Session& session, Inbox::Entry entry) {
    Destination destination = destination_of(entry);
    auto [id, exchange] = session.subscribe(std::move(entry));
    const std::string unconfirmed = Session::await(std::move(exchange));
    const auto nodes = text::split(unconfirmed, ",");
    return {SubscriptionId{id},
            {unconfirmed.empty() ? nodes.end() : nodes.begin(), nodes.end()},
            std::move(destination)};
}

} // namespace

Error::Error(ErrorCode code, const std::string& reason) : runtime_error(reason), code_(code) {}
Error::~Error() = default;

Client::Client(const Options& options)
    : Rpc(std::make_unique<Session>(options, wire::ConnectionRole::data)) {}

void Client::publish(std::string_view topic, Bytes body, const PublishOptions& options) {
    session().publish(topic, body, options, never);
}

void Client::publish(std::string_view topic, std::string_view body, const PublishOptions& options) {
    session().publish(topic, bytes_of(body), options, never);
}

bool Client::try_publish(std::string_view topic, Bytes body, const PublishOptions& options,
                         Timeout timeout) {
    return session().publish(topic, body, options, deadline_in(timeout));
}

bool Client::try_publish(std::string_view topic, std::string_view body,
                         const PublishOptions& options, Timeout timeout) {
    return try_publish(topic, bytes_of(body), options, timeout);
}

void Client::publish_in_place(std::string_view topic, std::size_t body_bytes,
                              const BodyWriter& write, const PublishOptions& options) {
    session().publish(topic, body_bytes, write, options);
}

void Client::flush(Timeout timeout) {
    Session::await(session().flush(wire::FlushLevel::delivered, deadline_in(timeout)));
}

void Client::flush_stored(Timeout timeout) {
    Session::await(session().flush(wire::FlushLevel::stored, deadline_in(timeout)));
}

Subscription Client::subscribe(std::string_view topic, const SubscribeOptions& options) {
    return await_subscription(session(), topic_entry(topic, options));
}

Subscription Client::subscribe_durable(std::string_view name, std::string_view topic,
                                       const SubscribeOptions& options) {
    return await_subscription(session(), durable_entry(name, topic, options));
}

Subscription Client::subscribe_queue(std::string_view queue, const QueueOptions& options) {
    return await_subscription(session(), queue_entry(queue, options));
}

Subscription Client::browse(std::string_view queue, const QueueOptions& options) {
    return await_subscription(session(), browser_entry(queue, options));
}

bool Client::is_browsing(SubscriptionId id) const noexcept {
    return session_->has_subscription(static_cast<std::uint32_t>(id));
}

Subscription Client::subscribe_temporary(Kind kind, const QueueOptions& options) {
    return await_subscription(session(), temporary_entry(kind, options));
}

void Client::settle(const Message& message) {
    session().settle(message, false, wire::Outcome::done);
}

void Client::settle_through(const Message& message) {
    session().settle(message, true, wire::Outcome::done);
}

void Client::release(const Message& message) {
    session().settle(message, false, wire::Outcome::released);
}

void Client::reject(const Message& message) {
    session().settle(message, false, wire::Outcome::rejected);
}

void Client::begin() {
    session().begin(never);
}

void Client::commit(Timeout timeout) {
    Session::await(session().commit(deadline_in(timeout)));
}

void Client::rollback() {
    session().rollback();
}

void Client::remove_durable(std::string_view name) {
    Session::await(session().remove_durable(name));
}

void Client::unsubscribe(SubscriptionId id) {
    session().unsubscribe(static_cast<std::uint32_t>(id));
}

std::optional<Event> Client::receive(Timeout timeout) {
    return session().receive(timeout);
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
    return Session::await(
        session().ask({RecordKind::status}, deadline_in(timeout), "get the gateway's status"));
}

std::string Control::routes(Timeout timeout) {
    return Session::await(
        session().ask({RecordKind::routes}, deadline_in(timeout), "get the gateway's routes"));
}

std::string Control::ping(std::string_view node, Timeout timeout) {
    check_node(node);
    return Session::await(session().ask({RecordKind::ping, 0, std::string(node)},
                                        deadline_in(timeout), std::string("ping ").append(node)));
}

std::string Control::reload(Timeout timeout) {
    return Session::await(
        session().ask({RecordKind::reload}, deadline_in(timeout), "reload the gateway"));
}

std::optional<Call> Control::receive(Timeout timeout) {
    std::optional<Event> event = session().receive(timeout);
    return event ? std::optional(std::get<Call>(std::move(*event))) : std::nullopt;
}

} // namespace trunkline::client
