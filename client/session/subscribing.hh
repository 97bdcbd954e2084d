#pragma once

// What each kind of subscription asks of the gateway. All of these throw std::invalid_argument.

#include "client/session/inbox.hh"

namespace trunkline::client {

Inbox::Entry topic_entry(std::string_view topic, const SubscribeOptions& options);
Inbox::Entry durable_entry(std::string_view name, std::string_view topic,
                           const SubscribeOptions& options);
Inbox::Entry queue_entry(std::string_view queue, const QueueOptions& options);
Inbox::Entry browser_entry(std::string_view queue, const QueueOptions& options);
Inbox::Entry temporary_entry(Kind kind, const QueueOptions& options);

Destination destination_of(const Inbox::Entry& entry);

} // namespace trunkline::client
