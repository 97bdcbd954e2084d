#pragma once

// How JMS's headers lie in a frame. They are properties, under the names that selectors use.

#include "base/overloaded.hh"
#include "base/text/ascii.hh"
#include "base/text/decimal.hh"
#include "base/text/fixed_string.hh"
#include "wire/client_protocol.hh"
#include "wire/properties.hh"

#include <cmath>

namespace trunkline::gateway::jms {

inline constexpr std::string_view message_id = wire::message_id_property;
inline constexpr std::string_view correlation_id = "JMSCorrelationID";
inline constexpr std::string_view timestamp = "JMSTimestamp";
inline constexpr std::string_view type = "JMSType";
inline constexpr std::string_view reply_to = wire::reply_to_property;
inline constexpr std::string_view delivery_mode = wire::delivery_mode_property;
inline constexpr std::string_view persistent = wire::persistent_mode;
inline constexpr std::string_view group_id = wire::group_property;
inline constexpr std::string_view group_sequence = wire::group_sequence_property;

/// A publisher's shard key.
inline constexpr std::string_view key_property = "trunkline_key";

/// A publisher sets the first, and a retroactive consumer finds the second.
inline constexpr std::string_view retain_property = "ActiveMQ.Retain";
inline constexpr std::string_view retained_property = "ActiveMQ.Retained";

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

inline constexpr std::string_view no_durable_no_local =
    "noLocal is not offered for durable subscriptions";

/// One byte longer than a selector may be.
using Selector = FixedString<wire::selector_bytes_max + 1>;

/// What both pass. The first may be blank.
inline Selector narrow(std::string_view selector, const Selector& condition) {
    const bool is_blank = selector.find_first_not_of(' ') == selector.npos;
    return is_blank ? condition : Selector{"(", selector, ") AND (", condition.view(), ")"};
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

/// As Java's toString() has it: with a point, and with an exponent only if it is large or small.
template <std::floating_point Real>
FixedString<40> java_text_of(Real number) {
    if (!std::isfinite(number)) {
        return {std::isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity"};
    }
    const bool is_plain =
        number == 0 || (std::abs(number) >= Real(1e-3) && std::abs(number) < Real(1e7));
    std::array<char, 40> room;
    const std::string_view text(
        room.begin(),
        std::to_chars(room.begin(), room.end(), number,
                      is_plain ? std::chars_format::fixed : std::chars_format::scientific)
            .ptr);
    const std::string_view digits = text.substr(0, text.find('e'));
    FixedString<40> whole{digits, digits.find('.') == digits.npos ? ".0" : ""};
    if (!is_plain) {
        whole.append(text[digits.size() + 1] == '-' ? "E-" : "E");
        whole.append(Decimal(*parse_decimal<int>(text.substr(digits.size() + 2))).view());
    }
    return whole;
}

/// Calls `use` with any value as text.
template <typename Use>
void with_text(const wire::PropertyValue& value, Use use) {
    std::visit(
        Overloaded{[&](std::string_view text) { use(text); },
                   [&](wire::Untyped untyped) { use(untyped.text); },
                   [&](bool is_true) { use(std::string_view(is_true ? "true" : "false")); },
                   [&](std::floating_point auto number) { use(java_text_of(number).view()); },
                   [&](auto number) { use(Decimal(number).view()); }},
        value);
}

} // namespace trunkline::gateway::jms
