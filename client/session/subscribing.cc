#include "client/session/subscribing.hh"

#include "base/os/random.hh"
#include "wire/client_protocol.hh"

namespace trunkline::client {
namespace {

using Role = wire::Taking::Role;

Inbox::Entry consumer_entry(Kind kind, std::string_view name, Role role,
                            const QueueOptions& options) {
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

Inbox::Entry topic_entry(std::string_view topic, const SubscribeOptions& options) {
    return {std::string(wire::name_of(wire::Kind::topic, topic).view()),
            options,
            {},
            {.role = options.retained ? Role::retroactive : Role::none}};
}

Inbox::Entry durable_entry(std::string_view name, std::string_view topic,
                           const SubscribeOptions& options) {
    if (name.empty() || name.size() > wire::durable_name_bytes_max) {
        throw std::invalid_argument("a durable subscription's name must have 1 to 512 bytes");
    }
    Inbox::Entry entry = topic_entry(topic, options);
    entry.durable_name = name;
    return entry;
}

Inbox::Entry queue_entry(std::string_view queue, const QueueOptions& options) {
    return consumer_entry(Kind::queue, queue, Role::shared, options);
}

Inbox::Entry browser_entry(std::string_view queue, const QueueOptions& options) {
    return consumer_entry(Kind::queue, queue, Role::browser, options);
}

Inbox::Entry temporary_entry(Kind kind, const QueueOptions& options) {
    if (kind < Kind::temporary_topic) {
        throw std::invalid_argument("that kind of destination is not temporary");
    }
    const std::string name = std::string("ID:")
                                 .append(std::to_string(random_u64()))
                                 .append("-")
                                 .append(std::to_string(random_u64()));
    return consumer_entry(kind, name, kind == Kind::temporary_queue ? Role::shared : Role::none,
                          options);
}

Destination destination_of(const Inbox::Entry& entry) {
    return {static_cast<Kind>(wire::kind_of(entry.topic)), std::string(wire::bare(entry.topic))};
}

} // namespace trunkline::client
