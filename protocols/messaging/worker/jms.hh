#pragma once

// How JMS's headers lie in a frame. They are properties, under the names that selectors use.

#include "base/overloaded.hh"
#include "base/text/decimal.hh"
#include "base/text/fixed_string.hh"
#include "wire/client_protocol.hh"
#include "wire/properties.hh"

namespace trunkline::gateway::jms {

inline constexpr std::string_view message_id = "JMSMessageID";
inline constexpr std::string_view correlation_id = "JMSCorrelationID";
inline constexpr std::string_view timestamp = "JMSTimestamp";
inline constexpr std::string_view type = "JMSType";
inline constexpr std::string_view reply_to = "JMSReplyTo"; // As STOMP writes a destination.
inline constexpr std::string_view delivery_mode = "JMSDeliveryMode";
inline constexpr std::string_view persistent = "PERSISTENT";
inline constexpr std::string_view group_id = "JMSXGroupID";
inline constexpr std::string_view group_sequence = "JMSXGroupSeq";

/// A publisher's shard key.
inline constexpr std::string_view key_property = "trunkline_key";

inline constexpr std::string_view topic_prefix = "/topic/";

// What is not offered, in the same words for every protocol.
inline constexpr std::string_view no_queues = "work queues are not offered: use a topic";
inline constexpr std::string_view no_temporaries = "temporary destinations are not offered";
inline constexpr std::string_view no_transactions = "transactions are not offered";

inline constexpr std::string_view no_schedules = "scheduled delivery is not offered";

/// One byte longer than a name may be, so that one that is too long is refused.
using DurableName = FixedString<wire::durable_name_bytes_max + 1>;

/// As `trunkline store list` shows it: the client's id, a colon and the subscription's name.
inline DurableName durable_name(std::string_view client_id, std::string_view subscription) {
    DurableName name;
    for (const char& c : client_id) {
        name.append(c == ':' || c == '\\' ? "\\" : "");
        name.append({&c, 1});
    }
    return {name.view(), ":", subscription};
}

inline bool asks_for_schedule(std::string_view property) {
    return property.starts_with("AMQ_SCHEDULED_");
}

inline std::optional<std::string_view> string_in(const wire::PropertyValue& value) {
    if (const auto* untyped = std::get_if<wire::Untyped>(&value)) {
        return untyped->text;
    }
    const auto* text = std::get_if<std::string_view>(&value);
    return text != nullptr ? std::optional(*text) : std::nullopt;
}

/// Calls `use` with any value as text.
template <typename Use>
void with_text(const wire::PropertyValue& value, Use use) {
    std::visit(Overloaded{[&](std::string_view text) { use(text); },
                          [&](wire::Untyped untyped) { use(untyped.text); },
                          [&](bool is_true) { use(std::string_view(is_true ? "true" : "false")); },
                          [&](auto number) { use(Decimal(number).view()); }},
               value);
}

} // namespace trunkline::gateway::jms
