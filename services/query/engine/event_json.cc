#include "services/query/engine/event_json.hh"

#include "base/text/decimal.hh"
#include "base/text/utf8.hh"
#include "base/text/words.hh"
#include "services/query/engine/json_scanner.hh"

#include <nlohmann/json.hpp>

#include <charconv>

namespace trunkline::gateway::query {
namespace {

using nlohmann::json;

std::optional<double> real_in(std::string_view text) {
    double number = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    // One that is too near to zero is out of range too, and stays 0.
    const bool is_tiny = error == std::errc::result_out_of_range &&
                         text::lower(text).find("e-") != std::string::npos;
    return end == text.end() && (error == std::errc{} || is_tiny) ? std::optional(number)
                                                                  : std::nullopt;
}

/// Also 3.0 and 1e3, which is how a program that has only doubles writes them.
std::optional<std::int64_t> whole_in(std::string_view text) {
    const std::size_t point = text.find('.');
    if (text.find_first_of("eE") == text.npos) { // By its digits, which a double would round.
        const bool has_fraction =
            point != text.npos && text.find_first_not_of('0', point + 1) != text.npos;
        return has_fraction ? std::nullopt : parse_decimal<std::int64_t>(text.substr(0, point));
    }
    const std::optional<double> real = real_in(text);
    return real && *real == std::trunc(*real) && std::abs(*real) < 0x1p63
               ? std::optional(static_cast<std::int64_t>(*real))
               : std::nullopt;
}

/// Of a bare word or a string's text. Nothing if it is not of that type.
std::optional<Value> scalar_from(std::string_view text, Type type) {
    if (type == Type::boolean) {
        const std::string word = text::lower(text);
        return word == "true" || word == "false" ? std::optional<Value>(word == "true")
                                                 : std::nullopt;
    }
    text.remove_prefix(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0);
    if (const auto whole = is_whole(type) ? whole_in(text) : std::nullopt) {
        return type == Type::int64 || std::in_range<std::int32_t>(*whole)
                   ? std::optional<Value>(*whole)
                   : std::nullopt;
    }
    const std::optional<double> real = real_in(text);
    if (real && !std::isfinite(*real)) {
        return Value();
    }
    const Value value = real && !is_whole(type) ? real_value(*real, type) : Value();
    return is_null(value) ? std::nullopt : std::optional(value);
}

/// Nothing if it is not of that type.
std::optional<Value> value_from(std::string_view given, Type type) {
    // NaN is how Python's tables mark a missing value, in a column of any type.
    if (given == "null" || given == "NaN") {
        return Value();
    }
    if (std::string text; given.starts_with('"')) {
        if (!unquote(given, text)) {
            return std::nullopt;
        }
        return type == Type::string ? Value(std::move(text)) : scalar_from(text::trim(text), type);
    }
    if (type != Type::string) {
        return scalar_from(given, type);
    }
    const bool is_json = given.starts_with('{') || given.starts_with('[') || given == "true" ||
                         given == "false" || real_in(given);
    return is_json ? std::optional<Value>(well_formed(given)) : std::nullopt;
}

/// Reads the events of one frame.
class EventReader {
public:
    EventReader(std::string_view text, const Attributes& attributes)
        : text_(without_byte_order_mark(text)), attributes_(attributes) {}

    Decoded read() && {
        JsonScanner frame(text_);
        do {
            if (frame.take('[')) {
                read_array(frame);
            } else {
                read_event(frame.rest().starts_with('{') ? frame.value() : frame.line());
            }
            frame.take(','); // As on a line of an array that was published line by line.
        } while (!frame.rest().empty());
        if (decoded_.bad_events > 0) {
            decoded_.problem = place_of_fault() + ": " + decoded_.problem;
        }
        return std::move(decoded_);
    }

private:
    using Members = std::vector<std::pair<std::string, std::string_view>>;

    void read_array(JsonScanner& frame) {
        while (!frame.take(']')) {
            const std::string_view element = frame.value();
            if (element.empty() && !frame.rest().starts_with(',')) {
                fail(frame.line(), "expected an event or ]");
                return;
            }
            if (!read_event(element) && frame.rest().empty()) {
                return; // It was cut short, and has been counted.
            }
            frame.take(',');
        }
    }

    bool read_event(std::string_view object) {
        Members members;
        if (!read_members(object, members)) {
            return false;
        }
        if (const std::string_view wrapped = wrapped_in(members); wrapped.starts_with('{')) {
            Members inner;
            if (!read_members(wrapped, inner)) {
                return false;
            }
            // An event without a wrapper can have an object of that name too.
            if (has_attributes(inner) || !has_attributes(members)) {
                members = std::move(inner);
                object = wrapped;
            }
        }
        Row values;
        values.reserve(attributes_.size());
        for (const auto& [name, type] : attributes_) {
            const std::string_view given = member(members, name);
            if (given.empty()) {
                return fail(object, name + " is missing");
            }
            std::optional<Value> value = value_from(given, type);
            if (!value) {
                return fail(given,
                            name + (type == Type::string ? " is not a JSON string"
                                                         : " is not of type " + name_of(type)));
            }
            values.push_back(std::move(*value));
        }
        decoded_.events.push_back(std::move(values));
        return true;
    }

    bool read_members(std::string_view text, Members& members) {
        JsonScanner object(text);
        if (!object.take('{')) {
            return fail(text, "expected a JSON object");
        }
        while (!object.take('}')) {
            const std::string_view name = object.value();
            if (!name.starts_with('"')) {
                return fail(name, "expected a name in double quotes");
            }
            if (!object.take(':')) {
                return fail(object.rest(), "expected :");
            }
            const std::string_view value = object.value();
            if (value.empty()) {
                return fail(value, "expected a value");
            }
            if (!object.take(',') && !object.rest().starts_with('}')) {
                return fail(object.rest(), "expected , or }");
            }
            if (!unquote(name, members.emplace_back("", value).first)) {
                return fail(name, "a name has an unknown escape");
            }
        }
        return true;
    }

    /// The last of that name, or empty.
    static std::string_view member(const Members& members, std::string_view name) {
        const auto found = std::find_if(members.rbegin(), members.rend(),
                                        [&](const auto& each) { return each.first == name; });
        return found != members.rend() ? found->second : "";
    }

    static std::string_view wrapped_in(const Members& members) {
        const bool is_alone = members.size() == 1 && text::lower(members[0].first) == "event";
        return is_alone ? members[0].second : member(members, "event");
    }

    bool has_attributes(const Members& members) const {
        return std::ranges::none_of(
            attributes_, [&](const Attribute& each) { return member(members, each.name).empty(); });
    }

    bool fail(std::string_view place, std::string problem) {
        ++decoded_.bad_events;
        decoded_.problem = std::move(problem);
        fault_at_ = place.data() - text_.data();
        return false;
    }

    std::string place_of_fault() const {
        const std::string_view before = text_.substr(0, fault_at_);
        const std::size_t column = count_characters(before.substr(before.rfind('\n') + 1)) + 1;
        return std::string("line ").append(std::to_string(std::ranges::count(before, '\n') + 1)) +
               ", column " + std::to_string(column);
    }

    std::string_view text_;
    const Attributes& attributes_;
    Decoded decoded_;
    std::size_t fault_at_ = 0;
};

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
    return EventReader(text, attributes).read();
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
