#pragma once

#include "wire/bytes.hh"

#include <optional>
#include <variant>
#include <vector>

namespace trunkline::wire {

/// The value of a text protocol's header. In a selector it takes the type that its use calls for.
struct Untyped {
    std::string_view text;

    bool operator==(const Untyped&) const = default;
};

/// The JMS property types, and Untyped. A value's index here is its type code on the wire, so only
/// append.
using PropertyValue = std::variant<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t,
                                   float, double, std::string_view, Untyped>;

struct Property {
    std::string_view name;
    PropertyValue value;

    Property(std::string_view its_name, PropertyValue its_value)
        : name(its_name), value(its_value) {}

    /// From a variant of only some of the types, such as the client library's.
    template <typename... Types>
    Property(std::string_view its_name, const std::variant<Types...>& its_value)
        : name(its_name),
          value(std::visit([](auto held) { return PropertyValue(held); }, its_value)) {}

    bool operator==(const Property&) const = default;
};

inline constexpr std::size_t property_name_bytes_max = 255;

std::size_t encoded_size(const Property& property);

/// Writes encoded_size() bytes, and returns their end. The caller has checked the limits.
std::byte* write_property(std::byte* to, const Property& property);

/// Throws std::invalid_argument for a name or value of a size that no frame can carry.
void append_property(std::vector<std::byte>& encoded, const Property& property);

class PropertyReader {
public:
    explicit PropertyReader(Bytes encoded) : reader_(encoded) {}

    /// Nothing at the end, or where the input is malformed. Types of later versions are skipped.
    std::optional<Property> next();
    bool ok() const { return ok_; }

private:
    ByteReader reader_;
    bool ok_ = true;
};

bool are_valid_properties(Bytes encoded);

} // namespace trunkline::wire
