#include "base/text/words.hh"

#include "base/text/ascii.hh"
#include "base/text/printable.hh"

#include <algorithm>
#include <numeric>
#include <utility>

namespace trunkline::text {

std::string_view trim(std::string_view text) {
    return trunkline::trim(text, spaces);
}

std::string lower(std::string_view text) {
    std::string result(text);
    std::ranges::transform(result, result.begin(), to_lower);
    return result;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
    std::vector<std::string_view> parts;
    for (;;) {
        const std::size_t end = text.find_first_of(separators);
        parts.push_back(trim(text.substr(0, end)));
        if (end == std::string_view::npos) {
            return parts;
        }
        text.remove_prefix(end + 1);
    }
}

std::string_view leading_name(std::string_view text, std::string_view punctuation) {
    const auto belongs = [&](char c) {
        return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
               punctuation.find(c) != std::string_view::npos;
    };
    return {text.begin(), std::ranges::find_if_not(text, belongs)};
}

bool is_name(std::string_view text, std::string_view punctuation) {
    return !text.empty() && leading_name(text, punctuation) == text;
}

std::string printable(std::string_view text) {
    constexpr std::size_t bytes_max = 256;
    return trunkline::printable(text.substr(0, bytes_max)) + (text.size() > bytes_max ? "..." : "");
}

std::size_t edit_distance(std::string_view from, std::string_view to) {
    std::vector<std::size_t> row(to.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char c : from) {
        std::size_t diagonal = row[0]++;
        for (std::size_t i = 1; i < row.size(); ++i) {
            const std::size_t replaced = diagonal + (c == to[i - 1] ? 0 : 1);
            diagonal = std::exchange(row[i], std::min({replaced, row[i] + 1, row[i - 1] + 1}));
        }
    }
    return row.back();
}

} // namespace trunkline::text
