#pragma once

#include "base/bytes.hh"
#include "tests/fuzz/targets.hh"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <source_location>
#include <string>
#include <utility>
#include <vector>

namespace trunkline::fuzz {

inline void require(bool holds, std::source_location place = std::source_location::current()) {
    if (!holds) {
        std::fprintf(stderr, "%s:%u: this does not hold\n", place.file_name(), place.line());
        std::abort();
    }
}

/// Takes from the front of `text`, up to and with the next `end`.
inline std::string_view take_until(std::string_view& text, char end) {
    const std::string_view taken = text.substr(0, text.find(end));
    text.remove_prefix(std::min(taken.size() + 1, text.size()));
    return taken;
}

/// Any first byte chooses one of `count` cases, and a digit the case of its number.
inline unsigned take_digit(std::string_view& input, unsigned count) {
    const auto digit = static_cast<unsigned char>(input.empty() ? 0 : input.front() - '0');
    input.remove_prefix(input.empty() ? 0 : 1);
    return digit % count;
}

/// A copy with nothing on either side, so that the sanitizer sees a read past its end.
inline std::vector<std::byte> alone(std::string_view text) {
    return {bytes_of(text).begin(), bytes_of(text).end()};
}

/// The pieces in which a stream might arrive. The same input is always cut the same way.
inline std::vector<std::string_view> cut(std::string_view input) {
    std::minstd_rand random(input.size());
    const std::size_t size_max = 1 + random() % 16 + input.size() / 32;
    std::vector<std::string_view> pieces;
    for (; !input.empty(); input.remove_prefix(pieces.back().size())) {
        pieces.push_back(input.substr(0, 1 + random() % size_max));
    }
    return pieces;
}

/// Few pieces, for where each costs system calls.
inline std::vector<std::string_view> cut_in_three(std::string_view input) {
    std::minstd_rand random(input.size());
    const std::string_view first = input.substr(0, random() % (input.size() + 1));
    input.remove_prefix(first.size());
    const std::size_t at = random() % (input.size() + 1);
    return {first, input.substr(0, at), input.substr(at)};
}

/// Runs a parser as a connection does, on copies that end where the bytes that have come do. `note`
/// adds an event to the transcript. A fault ends it.
template <typename Parser, typename Note>
std::string transcribe(Parser& parser, const std::vector<std::string_view>& pieces, Note note) {
    std::string transcript;
    std::string unparsed;
    for (const std::string_view piece : pieces) {
        std::vector<std::byte> bytes = alone(unparsed.append(piece));
        MutableBytes rest = bytes;
        for (bool needs_input = false; !needs_input;) {
            const auto event = parser.next(rest);
            if (!event.fault.empty()) {
                return transcript.append(event.fault);
            }
            require(event.used <= rest.size());
            note(event, transcript);
            needs_input = event.kind == Parser::Event::Kind::needs_input;
            rest = rest.subspan(event.used);
        }
        unparsed = text_of(rest);
    }
    return transcript;
}

} // namespace trunkline::fuzz
