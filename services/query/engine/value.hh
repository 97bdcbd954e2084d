#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <string>
#include <variant>
#include <vector>

namespace trunkline::gateway::query {

/// Siddhi's types. Of two numbers, the later type is the one that an operator works in.
enum class Type : std::uint8_t { boolean, string, int32, int64, float32, float64 };

inline constexpr std::array<std::string_view, 6> type_names{"bool", "string", "int",
                                                            "long", "float",  "double"};

inline std::string name_of(Type type) {
    return std::string(type_names[static_cast<std::size_t>(type)]);
}
inline bool is_number(Type type) {
    return type >= Type::int32;
}
inline bool is_whole(Type type) {
    return type == Type::int32 || type == Type::int64;
}

/// An int is held as a long and a float as a double, which is always finite.
using Null = std::monostate;
using Value = std::variant<Null, bool, std::int64_t, double, std::string>;
using Row = std::vector<Value>;

inline bool is_null(const Value& value) {
    return std::holds_alternative<Null>(value);
}
inline bool is_true(const Value& value) {
    return value == Value(true);
}

/// A number of any type, as near as a float or a double can hold it.
inline double as_real(const Value& number, Type type = Type::float64) {
    const auto* const whole = std::get_if<std::int64_t>(&number);
    if (whole == nullptr) {
        return std::get<double>(number);
    }
    return type == Type::float32 ? static_cast<float>(*whole) : static_cast<double>(*whole);
}

/// Wraps around, as Java does.
inline Value whole_value(std::uint64_t bits, Type type) {
    return type == Type::int32 ? static_cast<std::int32_t>(bits) : static_cast<std::int64_t>(bits);
}

/// Null if the type has no such number.
inline Value real_value(double number, Type type) {
    const double rounded = type == Type::float32 ? static_cast<float>(number) : number;
    return std::isfinite(rounded) ? Value(rounded) : Value();
}

struct Attribute {
    std::string name;
    Type type;

    bool operator==(const Attribute&) const = default;
};
using Attributes = std::vector<Attribute>;

struct Event {
    Row values;
    unsigned depth = 0;      // How many queries it has come through.
    bool is_partial = false; // A result whose aggregates lack events that were missed.
};

} // namespace trunkline::gateway::query
