#include "wire/properties.hh"

#include "wire/frame.hh"

#include <stdexcept>
#include <string>

namespace trunkline::wire {
namespace {

struct PropertyHeader {
    std::uint8_t type;
    std::uint8_t name_bytes;
    std::uint16_t value_bytes;
};
static_assert(sizeof(PropertyHeader) == 4);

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

template <std::size_t type = 0>
std::optional<PropertyValue> decode(std::size_t wanted_type, Bytes encoded) {
    using Value = std::variant_alternative_t<type, PropertyValue>;
    if constexpr (std::is_same_v<Value, std::string_view>) {
        const std::string_view text = text_of(encoded);
        return wanted_type == type ? PropertyValue(text) : PropertyValue(Untyped{text});
    } else {
        if (wanted_type != type) {
            return decode<type + 1>(wanted_type, encoded);
        }
        if (encoded.size() != sizeof(Value)) {
            return std::nullopt;
        }
        // A bool may hold only 0 or 1, so it is read as a byte.
        std::conditional_t<std::is_same_v<Value, bool>, std::uint8_t, Value> value;
        std::memcpy(&value, encoded.data(), sizeof value);
        return static_cast<Value>(value);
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
    while (ok_ && !reader_.rest().empty()) {
        const auto header = reader_.read<PropertyHeader>();
        const std::string_view name = reader_.text(header.name_bytes);
        const Bytes encoded = reader_.take(header.value_bytes);
        ok_ = reader_.ok() && !name.empty();
        if (ok_ && header.type < std::variant_size_v<PropertyValue>) {
            if (const auto value = decode(header.type, encoded)) {
                return Property{name, *value};
            }
            ok_ = false;
        }
    }
    return std::nullopt;
}

bool are_valid_properties(Bytes encoded) {
    PropertyReader reader(encoded);
    while (reader.next()) {
    }
    return reader.ok();
}

} // namespace trunkline::wire
