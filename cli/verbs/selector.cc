#include "base/text/utf8.hh"
#include "cli/output/json.hh"
#include "cli/output/output.hh"
#include "cli/verbs/verbs.hh"
#include "dataplane/match/diagnosis.hh"
#include "dataplane/match/filter_index.hh"

#include <algorithm>
#include <utility>

namespace trunkline::cli {
namespace {

namespace selector = dataplane::selector;

wire::PropertyValue property_value(const std::string& name, const Json& value) {
    if (value.is_string()) {
        return std::string_view(value.get_ref<const std::string&>());
    }
    if (value.is_boolean()) {
        return value.get<bool>();
    }
    if (value.is_number_float()) {
        return value.get<double>();
    }
    if (value.is_number_unsigned() ? std::in_range<std::int64_t>(value.get<std::uint64_t>())
                                   : value.is_number_integer()) {
        return value.get<std::int64_t>();
    }
    throw std::invalid_argument("--properties: " + name +
                                " must be a string, a 64-bit integer, a float or a boolean");
}

std::vector<std::byte> make_frame(const SelectorArguments& arguments) {
    const Json object = Json::parse(arguments.properties, nullptr, false);
    if (!object.is_object()) {
        throw std::invalid_argument("--properties: expected a JSON object");
    }
    std::vector<std::byte> properties;
    for (const auto& [name, value] : object.items()) {
        wire::append_property(properties, {name, property_value(name, value)});
    }
    const wire::FrameFields fields{.topic = "selector",
                                   .properties = properties,
                                   .priority = static_cast<std::uint8_t>(arguments.priority)};
    if (fields.head_bytes() > wire::head_bytes_max) {
        throw std::invalid_argument("--properties: over the limit of 32 KiB for a frame's head");
    }
    std::vector<std::byte> frame(fields.head_bytes());
    fields.write_head(frame.data(), 0);
    return frame;
}

/// The selector on one line, and a caret on the next.
std::string point_at(std::string text, std::size_t column) {
    std::ranges::replace_if(
        text, [](char c) { return c == '\t' || c == '\n' || c == '\f' || c == '\r'; }, ' ');
    std::size_t offset = 0;
    for (std::size_t passed = 1; passed < column; ++passed) {
        offset += character_bytes(std::string_view(text).substr(offset));
    }
    const std::size_t indent = count_characters(printable(text.substr(0, offset)));
    return printable(text) + '\n' + std::string(indent, ' ') + "^\n";
}

} // namespace

int try_selector(const SelectorArguments& arguments) {
    const std::vector<std::byte> frame = make_frame(arguments);
    const auto [filter, error] = selector::Filter::compile(arguments.expression);
    if (!filter) {
        print(arguments.as_json
                  ? json_line(
                        {{"result", "invalid"}, {"column", error.column}, {"error", error.message}})
                  : "invalid\n" + error.describe() + '\n' +
                        point_at(arguments.expression, error.column));
        return exit_failure;
    }
    const selector::FilterIndex index({{0, filter}}, 1);
    const std::string result =
        index.any_match(0, {wire::Frame(frame.data())}) ? "match" : "no_match";
    print(arguments.as_json ? json_line({{"result", result}}) : result + '\n');
    if (!arguments.as_json) {
        for (const auto& term :
             selector::failed_terms(filter->program(), wire::Frame(frame.data()))) {
            tell(term.describe());
        }
    }
    return exit_success;
}

} // namespace trunkline::cli
