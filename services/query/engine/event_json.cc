#include "services/query/engine/event_json.hh"

#include <nlohmann/json.hpp>

#include <charconv>

namespace trunkline::gateway::query {
namespace {

using nlohmann::json;

/// Null if it is not of that type.
Value value_from(const json& given, Type type) {
    if (type == Type::boolean) {
        return given.is_boolean() ? Value(given.get<bool>()) : Value();
    }
    if (type == Type::string) {
        if (given.is_string()) {
            return given.get<std::string>();
        }
        // Any other number has been rounded by now.
        return given.is_number_integer() || given.is_boolean() ? Value(given.dump()) : Value();
    }
    if (!is_whole(type)) {
        return given.is_number() ? real_value(given.get<double>(), type) : Value();
    }
    if (!given.is_number_integer() ||
        (given.is_number_unsigned() && given.get<std::uint64_t>() > INT64_MAX)) {
        return {};
    }
    const auto whole = given.get<std::int64_t>();
    return type == Type::int64 || std::in_range<std::int32_t>(whole) ? Value(whole) : Value();
}

/// Returns what is wrong with it, or nothing.
std::string read_event(const json& given, const Attributes& attributes, Row& values) {
    if (!given.is_object()) {
        return given.is_discarded() ? "it is not JSON" : "it is not a JSON object";
    }
    const auto wrapped = given.find("event");
    const json& object = wrapped != given.end() && wrapped->is_object() ? *wrapped : given;
    values.reserve(attributes.size());
    for (const auto& [name, type] : attributes) {
        const auto member = object.find(name);
        if (member == object.end()) {
            return name + " is missing";
        }
        if (is_null(values.emplace_back(value_from(*member, type))) && !member->is_null()) {
            return name + " is not of type " + name_of(type);
        }
    }
    return {};
}

/// The double that prints as this float does: 0.1, and not 0.10000000149011612.
double widened(float number) {
    std::array<char, 32> text{};
    double wide = 0;
    std::from_chars(text.begin(), std::to_chars(text.begin(), text.end(), number).ptr, wide);
    return wide;
}

json json_from(const Value& value, Type type) {
    if (is_null(value)) {
        return nullptr;
    }
    switch (type) {
    case Type::boolean:
        return std::get<bool>(value);
    case Type::string:
        return std::get<std::string>(value);
    case Type::float32:
        return widened(static_cast<float>(as_real(value)));
    case Type::float64:
        return as_real(value);
    default:
        return std::get<std::int64_t>(value);
    }
}

} // namespace

Decoded decode_events(std::string_view text, const Attributes& attributes) {
    const json parsed = json::parse(text, nullptr, false);
    Decoded decoded;
    for (const json& given : parsed.is_array() ? std::span(parsed.get_ref<const json::array_t&>())
                                               : std::span(&parsed, 1)) {
        Row values;
        if (std::string problem = read_event(given, attributes, values); problem.empty()) {
            decoded.events.push_back(std::move(values));
        } else {
            ++decoded.bad_events;
            decoded.problem = std::move(problem);
        }
    }
    return decoded;
}

std::size_t text_bytes_in(const Row& values) {
    std::size_t bytes = 0;
    for (const Value& value : values) {
        const auto* text = std::get_if<std::string>(&value);
        bytes += text != nullptr ? text->size() : 0;
    }
    return bytes;
}

// Member by member, to keep the order of the selection.
std::string encode_event(const Row& values, const Attributes& attributes) {
    std::string text = R"({"event":{)";
    for (std::size_t i = 0; i < attributes.size(); ++i) {
        text.append(i == 0 ? "" : ",").append(json(attributes[i].name).dump()).append(":");
        text.append(json_from(values[i], attributes[i].type).dump());
    }
    return text.append("}}");
}

} // namespace trunkline::gateway::query
