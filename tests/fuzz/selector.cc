// Input: selectors, a line each; a NUL; and a frame's properties, as lines of `name=value`.

#include "base/text/decimal.hh"
#include "dataplane/match/grammar.hh"
#include "tests/fuzz/harness.hh"
#include "tests/unit/selector/fixtures.hh"
#include "wire/client_protocol.hh"

namespace trunkline::fuzz {
namespace {

using dataplane::selector::Filter;
using dataplane::selector::FilterEntry;

template <typename... Numbers>
wire::PropertyValue narrowest_of(std::string_view text) {
    wire::PropertyValue value = text;
    [[maybe_unused]] const auto take = [&](auto number) {
        value = number ? wire::PropertyValue(*number) : value;
        return number.has_value();
    };
    const bool is_number = (take(parse_decimal<Numbers>(text)) || ...);
    return !is_number && (text == "true" || text == "false") ? text == "true" : value;
}

template <typename Typed>
void compare_index(const dataplane::selector::FilterIndex& index,
                   const std::vector<FilterEntry>& entries, std::string_view lines, Typed typed) {
    dataplane::selector::Properties properties;
    while (!lines.empty() && properties.size() < 16) {
        std::string_view line = take_until(lines, '\n').substr(0, 255);
        if (const std::string_view name = take_until(line, '='); !name.empty()) {
            properties.emplace_back(name, wire::PropertyValue(typed(line)));
        }
    }
    const dataplane::selector::TestFrame frame(properties);
    dataplane::selector::Ids interpreted;
    for (const auto& [id, filter] : entries) {
        if (filter->selects(frame.subject().frame)) {
            interpreted.push_back(id);
        }
    }
    require(matches_of(index, frame) == interpreted);
    require(index.any_match(0, frame.subject()) == !interpreted.empty());
}

} // namespace

bool selector(std::string_view input) {
    std::vector<FilterEntry> entries;
    for (std::string_view lines = take_until(input, '\0'); !lines.empty();) {
        const std::vector<std::byte> text = alone(take_until(lines, '\n'));
        const auto [filter, error] = Filter::compile(text_of(text));
        if (!filter) {
            require(error.column >= 1 && error.column <= text.size() + 1 && !error.message.empty());
            return false;
        }
        require(text.size() <= wire::selector_bytes_max);
        entries.push_back({static_cast<std::uint32_t>(entries.size()), filter});
    }
    const dataplane::selector::FilterIndex index(entries, 1);
    compare_index(index, entries, input, narrowest_of<>);
    compare_index(index, entries, input, narrowest_of<std::int8_t, std::int32_t, float>);
    compare_index(index, entries, input, narrowest_of<std::int16_t, std::int64_t, double>);
    compare_index(index, entries, input, [](std::string_view text) { return wire::Untyped{text}; });
    return true;
}

} // namespace trunkline::fuzz
