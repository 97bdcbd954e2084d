#include "dataplane/match/number_literal.hh"

#include "base/text/ascii.hh"
#include "dataplane/match/grammar.hh"

#include <charconv>
#include <limits>
#include <utility>

namespace trunkline::dataplane::selector {
namespace {

/// A literal in lower case, without sign and underscores, to take its affixes from.
class Numeral {
public:
    explicit Numeral(std::string_view source) {
        for (const char c : source.substr(source.find_first_of(".0123456789"))) {
            if (c != '_') {
                text_ += to_lower(c);
            }
        }
    }

    bool take_prefix(std::string_view prefix) {
        const bool has_it = text_.size() > prefix.size() && text_.starts_with(prefix);
        text_.erase(0, has_it ? prefix.size() : 0);
        return has_it;
    }

    bool take_suffix(char suffix) {
        const bool has_it = text_.ends_with(suffix);
        text_.resize(text_.size() - (has_it ? 1 : 0));
        return has_it;
    }

    bool is_octal() const { return text_.find_first_of("89") == std::string::npos; }

    /// Nothing, if it is out of range.
    template <typename Number, typename Format>
    std::optional<Number> read(Format format) const {
        Number number{};
        const auto result =
            std::from_chars(text_.data(), text_.data() + text_.size(), number, format);
        return result.ec == std::errc() ? std::optional(number) : std::nullopt;
    }

private:
    std::string text_;
};

int take_base(Numeral& numeral) {
    if (numeral.take_prefix("0x")) {
        return 16;
    }
    if (numeral.take_prefix("0b")) {
        return 2;
    }
    return numeral.take_prefix("0") ? 8 : 10;
}

template <typename Number>
Value approximate_value(std::string_view source, Numeral& numeral, const char* type_name) {
    const auto number = numeral.read<Number>(
        numeral.take_prefix("0x") ? std::chars_format::hex : std::chars_format::general);
    if (!number) {
        throw SyntaxError{source.begin(),
                          std::string("expected a number in the range of ") + type_name};
    }
    return Value(source.starts_with('-') ? -*number : *number);
}

} // namespace

Value exact_literal(std::string_view source) {
    Numeral numeral(source);
    const bool is_long = numeral.take_suffix('l');
    const int base = take_base(numeral);
    if (base == 8 && !numeral.is_octal()) {
        throw SyntaxError{source.begin(), "expected only octal digits after a leading 0"};
    }

    // As in Java, a long in any other base than ten may set the sign bit.
    const bool is_negative = source.starts_with('-');
    const std::uint64_t magnitude_max =
        is_long && base != 10
            ? std::numeric_limits<std::uint64_t>::max()
            : std::uint64_t{std::numeric_limits<std::int64_t>::max()} + (is_negative ? 1 : 0);
    const auto magnitude = numeral.read<std::uint64_t>(base);
    if (!magnitude || *magnitude > magnitude_max) {
        throw SyntaxError{source.begin(), "expected a number in the range of long"};
    }
    const auto number = static_cast<std::int64_t>(is_negative ? 0 - *magnitude : *magnitude);
    const bool is_int = !is_long && std::in_range<std::int32_t>(number);
    return is_int ? Value(static_cast<std::int32_t>(number)) : Value(number);
}

Value approximate_literal(std::string_view source) {
    Numeral numeral(source);
    if (numeral.take_suffix('f')) {
        return approximate_value<float>(source, numeral, "float");
    }
    numeral.take_suffix('d');
    return approximate_value<double>(source, numeral, "double");
}

} // namespace trunkline::dataplane::selector
