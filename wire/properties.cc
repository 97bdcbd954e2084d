#include "wire/properties.hh"

#include "wire/frame.hh"

#include <stdexcept>
#include <string>

namespace trunkline::wire {
namespace {

template <typename Value>
Bytes encoding_of(const Value& value) {
    if constexpr (std::is_same_v<Value, std::string_view>) {
        return bytes_of(value);
    } else if constexpr (std::is_same_v<Value, Untyped>) {
        return bytes_of(value.text);
    } else {
        return std::as_bytes(std::span(&value, 1));
    }
}

Bytes value_bytes_of(const Property& property) {
    return std::visit([](const auto& value) { return encoding_of(value); }, property.value);
}

} // namespace

std::size_t encoded_size(const Property& property) {
    return sizeof(PropertyHeader) + property.name.size() + value_bytes_of(property).size();
}

std::byte* write_property(std::byte* to, const Property& property) {
    const Bytes value = value_bytes_of(property);
    const PropertyHeader header{static_cast<std::uint8_t>(property.value.index()),
                                static_cast<std::uint8_t>(property.name.size()),
                                static_cast<std::uint16_t>(value.size())};
    return store(store(store(to, header), bytes_of(property.name)), value);
}

void append_property(std::vector<std::byte>& encoded, const Property& property) {
    if (property.name.empty() || property.name.size() > property_name_bytes_max) {
        throw std::invalid_argument("a property's name must have 1 to 255 bytes");
    }
    if (value_bytes_of(property).size() > head_bytes_max) {
        throw std::invalid_argument("property " + std::string(property.name) +
                                    " is over the limit of 32 KiB for a frame's head");
    }
    const std::size_t start = encoded.size();
    encoded.resize(start + encoded_size(property));
    write_property(encoded.data() + start, property);
}

std::optional<Property> PropertyReader::next() {
    if (const auto property = next_encoded()) {
        if (const auto value = property->decode<PropertyValue>()) {
            return Property{property->name, *value};
        }
        ok_ = false;
    }
    return std::nullopt;
}

bool is_persistent(Bytes properties) {
    for (PropertyReader reader(properties); const auto property = reader.next_encoded();) {
        if (property->name == delivery_mode_property) {
            return text_of(property->value) == persistent_mode;
        }
    }
    return false;
}

bool are_valid_properties(Bytes encoded) {
    PropertyReader reader(encoded);
    while (reader.next()) {
    }
    return reader.ok();
}

} // namespace trunkline::wire
