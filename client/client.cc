#include "base/os/random.hh"
#include "client/session/session.hh"

namespace trunkline::client {

using wire::RecordKind;

namespace {

using Role = wire::Taking::Role;

Inbox::Entry topic_entry(std::string_view durable_name, std::string_view topic,
                         const SubscribeOptions& options) {
    return {std::string(wire::name_of(wire::Kind::topic, topic).view()),
            options,
            std::string(durable_name),
            {.role = options.retained ? Role::retroactive : Role::none}};
}

Inbox::Entry queue_entry(Kind kind, std::string_view name, Role role, const QueueOptions& options) {
    if (options.prefetch < 1 || options.prefetch > wire::prefetch_max ||
        !std::in_range<std::int8_t>(options.priority)) {
        throw std::invalid_argument("a prefetch must be 1 to 65,535, and a priority -128 to 127");
    }
    return {std::string(wire::name_of(static_cast<wire::Kind>(kind), name).view()),
            {.timeout = options.timeout, .selector = options.selector},
            {},
            {options.prefetch, role == Role::shared && options.exclusive ? Role::exclusive : role,
             static_cast<std::int8_t>(options.priority)}};
}

} // namespace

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
    return session_->subscribe(topic_entry({}, topic, options));
}

Subscription Client::subscribe_durable(std::string_view name, std::string_view topic,
                                       const SubscribeOptions& options) {
    if (name.empty() || name.size() > wire::durable_name_bytes_max) {
        throw std::invalid_argument("a durable subscription's name must have 1 to 512 bytes");
    }
    return session_->subscribe(topic_entry(name, topic, options));
}

Subscription Client::subscribe_queue(std::string_view queue, const QueueOptions& options) {
    return session_->subscribe(queue_entry(Kind::queue, queue, Role::shared, options));
}

Subscription Client::browse(std::string_view queue, const QueueOptions& options) {
    return session_->subscribe(queue_entry(Kind::queue, queue, Role::browser, options));
}

bool Client::is_browsing(SubscriptionId id) const noexcept {
    return session_->has_subscription(static_cast<std::uint32_t>(id));
}

Subscription Client::subscribe_temporary(Kind kind, const QueueOptions& options) {
    if (kind < Kind::temporary_topic) {
        throw std::invalid_argument("that kind of destination is not temporary");
    }
    const std::string name = std::string("ID:")
                                 .append(std::to_string(random_u64()))
                                 .append("-")
                                 .append(std::to_string(random_u64()));
    return session_->subscribe(queue_entry(
        kind, name, kind == Kind::temporary_queue ? Role::shared : Role::none, options));
}

void Client::settle(const Message& message) {
    session_->settle(message, false, wire::Outcome::done);
}

void Client::settle_through(const Message& message) {
    session_->settle(message, true, wire::Outcome::done);
}

void Client::release(const Message& message) {
    session_->settle(message, false, wire::Outcome::released);
}

void Client::reject(const Message& message) {
    session_->settle(message, false, wire::Outcome::rejected);
}

void Client::begin() {
    session_->begin();
}

void Client::commit(Timeout timeout) {
    session_->commit(deadline_in(timeout));
}

void Client::rollback() {
    session_->rollback();
}

void Client::remove_durable(std::string_view name) {
    call(gateway(), "durableremove", name);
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
