#pragma once

#include "base/bytes.hh"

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

// The headers of JMS that a gateway acts on.
inline constexpr std::string_view message_id_property = "JMSMessageID";
inline constexpr std::string_view reply_to_property = "JMSReplyTo"; // In wire::path_spelling.
inline constexpr std::string_view delivery_mode_property = "JMSDeliveryMode";
inline constexpr std::string_view persistent_mode = "PERSISTENT";
/// What a gateway gives a frame of a transaction that has no repeatable id. Clients do not see it.
inline constexpr std::string_view identity_property = "trunkline_identity";
inline constexpr std::string_view group_property = "JMSXGroupID";
inline constexpr std::string_view group_sequence_property = "JMSXGroupSeq";

std::size_t encoded_size(const Property& property);

/// Writes encoded_size() bytes, and returns their end. The caller has checked the limits.
std::byte* write_property(std::byte* to, const Property& property);

/// Throws std::invalid_argument for a name or value of a size that no frame can carry.
void append_property(std::vector<std::byte>& encoded, const Property& property);

/// The name and the value follow it.
struct PropertyHeader {
    std::uint8_t type;
    std::uint8_t name_bytes;
    std::uint16_t value_bytes;
};
static_assert(sizeof(PropertyHeader) == 4);

/// A property of a known type, as it lies in a frame.
struct EncodedProperty {
    std::uint8_t type;
    std::string_view name;
    Bytes value;

    /// `Result` can be made from each type of PropertyValue. Nothing, if the size is wrong.
    template <typename Result, std::size_t code = std::variant_size_v<PropertyValue> - 1>
    std::optional<Result> decode() const {
        if constexpr (code > 0) {
            if (type != code) {
                return decode<Result, code - 1>();
            }
        }
        using Held = std::variant_alternative_t<code, PropertyValue>;
        if constexpr (std::is_arithmetic_v<Held>) {
            if (value.size() != sizeof(Held)) {
                return std::nullopt;
            }
            // A bool may hold only 0 or 1, so it is read as a byte.
            std::conditional_t<std::is_same_v<Held, bool>, std::uint8_t, Held> number;
            std::memcpy(&number, value.data(), sizeof number);
            return Result(static_cast<Held>(number));
        } else {
            return Result(Held{text_of(value)});
        }
    }
};

class PropertyReader {
public:
    explicit PropertyReader(Bytes encoded) : reader_(encoded) {}

    /// Nothing at the end, or where the input is malformed. Types of later versions are skipped.
    std::optional<Property> next();

    /// The same without looking at the value, for a worker that wants few of a frame's properties.
    std::optional<EncodedProperty> next_encoded() {
        while (ok_ && !reader_.rest().empty()) {
            const auto header = reader_.read<PropertyHeader>();
            const std::string_view name = reader_.text(header.name_bytes);
            const Bytes value = reader_.take(header.value_bytes);
            ok_ = reader_.ok() && !name.empty();
            if (ok_ && header.type < std::variant_size_v<PropertyValue>) {
                return EncodedProperty{header.type, name, value};
            }
        }
        return std::nullopt;
    }

    bool ok() const { return ok_; }

private:
    ByteReader reader_;
    bool ok_ = true;
};

bool are_valid_properties(Bytes encoded);
bool is_persistent(Bytes properties);

} // namespace trunkline::wire
