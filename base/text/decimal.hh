#pragma once

#include <array>
#include <charconv>
#include <optional>
#include <string_view>

namespace trunkline {

/// A number as text, without allocating. A fraction gets the fewest digits that read back the same.
class Decimal {
public:
    template <typename Number>
    explicit Decimal(Number number)
        : size_(std::to_chars(digits_.begin(), digits_.end(), number).ptr - digits_.begin()) {}

    std::string_view view() const { return {digits_.data(), size_}; }

private:
    std::array<char, 32> digits_;
    std::size_t size_;
};

/// Nothing, unless all of the text is such a number.
template <typename Number>
std::optional<Number> parse_decimal(std::string_view text) {
    Number number{};
    const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
    return error == std::errc{} && end == text.end() ? std::optional(number) : std::nullopt;
}

} // namespace trunkline
