#pragma once

#include "wire/bytes.hh"

#include <optional>
#include <variant>
#include <vector>

namespace trunkline::wire {

/// The JMS property types. A value's index here is its type code on the wire, so only append.
using PropertyValue = std::variant<bool, std::int8_t, std::int16_t, std::int32_t, std::int64_t,
                                   float, double, std::string_view>;

struct Property {
    std::string_view name;
    PropertyValue value;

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
