#include "cli/verbs/property_flag.hh"

#include "base/text/decimal.hh"

#include <algorithm>
#include <array>

namespace trunkline::cli {
namespace {

using Parsed = std::optional<client::PropertyValue>;

template <typename Number>
Parsed parse_number(std::string_view text) {
    const std::optional<Number> number = parse_decimal<Number>(text);
    return number ? Parsed(*number) : std::nullopt;
}

Parsed parse_bool(std::string_view text) {
    return text == "true" || text == "false" ? Parsed(text == "true") : std::nullopt;
}

struct Type {
    std::string_view name;
    Parsed (*parse)(std::string_view);
};

constexpr std::array<Type, 8> types = {{
    {"string", [](std::string_view text) { return Parsed(text); }},
    {"bool", parse_bool},
    {"byte", parse_number<std::int8_t>},
    {"short", parse_number<std::int16_t>},
    {"int", parse_number<std::int32_t>},
    {"long", parse_number<std::int64_t>},
    {"float", parse_number<float>},
    {"double", parse_number<double>},
}};

} // namespace

client::Property parse_property(std::string_view flag) {
    const auto wrong = [&](std::string_view why) {
        return std::invalid_argument(
            std::string("--property ").append(flag).append(": ").append(why));
    };
    const std::size_t equals = flag.find('=');
    const std::size_t colon = flag.substr(0, equals).rfind(':');
    const std::string_view name = flag.substr(0, std::min(equals, colon));
    if (equals == std::string_view::npos || name.empty()) {
        throw wrong("expected NAME=VALUE or NAME:TYPE=VALUE");
    }
    const std::string_view type_name =
        colon == std::string_view::npos ? "string" : flag.substr(colon + 1, equals - colon - 1);
    const auto* type = std::ranges::find(types, type_name, &Type::name);
    if (type == types.end()) {
        throw wrong("the types are string, bool, byte, short, int, long, float and double");
    }
    const Parsed value = type->parse(flag.substr(equals + 1));
    if (!value) {
        throw wrong(std::string("the value is not a valid ").append(type_name));
    }
    return {name, *value};
}

} // namespace trunkline::cli
