#include "base/overloaded.hh"
#include "base/text/words.hh"
#include "wire/deal.hh"
#include "wire/destination.hh"
#include "wire/properties.hh"

#include <trunkline/client.hh>

#include <array>

namespace trunkline::client {

static_assert(body_bytes_max == wire::body_bytes_max);

namespace {

PropertyValue public_value(const wire::PropertyValue& value) {
    return std::visit(Overloaded{[](wire::Untyped untyped) { return PropertyValue(untyped.text); },
                                 [](auto typed) { return PropertyValue(typed); }},
                      value);
}

} // namespace

std::string_view Message::topic() const noexcept {
    return wire::bare(wire::Frame(frame_).topic());
}

Kind Message::kind() const noexcept {
    return static_cast<Kind>(wire::kind_of(wire::Frame(frame_).topic()));
}

std::optional<Destination> Message::reply_to() const {
    const std::optional<PropertyValue> value = property(wire::reply_to_property);
    const auto* path = value ? std::get_if<std::string_view>(&*value) : nullptr;
    const auto to =
        path != nullptr ? wire::Destination::parse(*path, wire::path_spelling) : std::nullopt;
    return to ? std::optional(Destination{static_cast<Kind>(to->kind), std::string(to->bare_name)})
              : std::nullopt;
}

unsigned Message::delivery_count() const noexcept {
    const wire::Frame frame(frame_);
    const std::optional<wire::Deal> deal = wire::Deal::of(frame);
    return 1 + (deal ? deal->deliveries : is_redelivered_ || frame.is_replayed() ? 1 : 0);
}

bool Message::is_retained() const noexcept {
    const wire::Frame frame(frame_);
    return frame.is_dealt() && !wire::is_queue(wire::kind_of(frame.topic()));
}

Bytes Message::body() const noexcept {
    return wire::Frame(frame_).body();
}

std::string_view Message::text() const noexcept {
    return text_of(body());
}

bool Message::is_text() const noexcept {
    return wire::Frame(frame_).is_text();
}

std::int32_t Message::key_hash() const noexcept {
    return wire::Frame(frame_).key_hash();
}

int Message::priority() const noexcept {
    return wire::Frame(frame_).priority();
}

std::optional<std::uint64_t> Message::expires_at_ms() const noexcept {
    const wire::Frame frame(frame_);
    return frame.can_expire() ? std::optional(frame.expires_at_ms()) : std::nullopt;
}

std::optional<PropertyValue> Message::property(std::string_view name) const {
    wire::PropertyReader reader(wire::Frame(frame_).properties());
    while (const auto next = reader.next()) {
        if (next->name == name) {
            return public_value(next->value);
        }
    }
    return std::nullopt;
}

std::vector<Property> Message::properties() const {
    std::vector<Property> all;
    wire::PropertyReader reader(wire::Frame(frame_).properties());
    while (const auto next = reader.next()) {
        if (next->name != wire::identity_property) {
            all.push_back({next->name, public_value(next->value)});
        }
    }
    return all;
}

std::vector<std::string_view> Message::trail() const {
    const std::optional<PropertyValue> value = property(wire::trail_property);
    const auto* list = value ? std::get_if<std::string_view>(&*value) : nullptr;
    return list != nullptr && !list->empty() ? trunkline::text::split(*list, ",")
                                             : std::vector<std::string_view>();
}

std::string_view to_string(GapCause cause) noexcept {
    constexpr std::array names = {"unknown",     "too_slow",  "shed",      "origin_lost",
                                  "reconnected", "congested", "discarded", "damaged"};
    const auto index = static_cast<std::size_t>(cause);
    return names[index < names.size() ? index : 0];
}

} // namespace trunkline::client
