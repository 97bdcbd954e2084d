#include "base/text/flat_json.hh"

#include <nlohmann/json.hpp>

namespace trunkline {
namespace {

using nlohmann::json;

std::string text_of_json(const json& value) {
    return value.dump(-1, ' ', false, json::error_handler_t::replace);
}

} // namespace

bool is_shallow_json(std::string_view text) {
    constexpr int depth_max = 32;
    int depth = 0;
    bool is_in_string = false;
    for (std::size_t at = 0; at < text.size() && depth <= depth_max; ++at) {
        const char c = text[at];
        if (is_in_string) {
            at += c == '\\' ? 1 : 0;
        } else {
            depth += (c == '[' || c == '{' ? 1 : 0) - (c == ']' || c == '}' ? 1 : 0);
        }
        is_in_string ^= c == '"';
    }
    return depth <= depth_max;
}

std::optional<Fields> parse_fields(std::string_view text, Nested nested) {
    const json object = is_shallow_json(text) ? json::parse(text, nullptr, false) : json();
    if (!object.is_object()) {
        return std::nullopt;
    }
    Fields fields;
    for (const auto& [name, value] : object.items()) {
        if (nested == Nested::refused && value.is_structured()) {
            throw std::invalid_argument(name + " must be a string");
        }
        if (!value.is_null()) {
            fields[name] = value.is_string() ? value.get<std::string>() : text_of_json(value);
        }
    }
    return fields;
}

std::string to_json(const Fields& fields) {
    return text_of_json(fields);
}

std::string value_in(const Fields& fields, const std::string& name) {
    const auto found = fields.find(name);
    return found != fields.end() ? found->second : "";
}

} // namespace trunkline
