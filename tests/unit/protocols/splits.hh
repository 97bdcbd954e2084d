#pragma once

#include "base/bytes.hh"

#include <gtest/gtest.h>

#include <random>

namespace trunkline::gateway {

using Cuts = std::vector<std::string_view>;

/// `parse` takes the pieces of an input and returns a transcript, which must not depend on them.
/// Returns that of the whole.
template <typename Parse>
std::string parse_every_way(std::string_view input, Parse parse) {
    const std::string whole = parse(Cuts{input});
    for (std::size_t at = 1; at < input.size(); at += 1 + input.size() / 500) {
        EXPECT_EQ(parse(Cuts{input.substr(0, at), input.substr(at)}), whole) << "cut at " << at;
    }
    std::minstd_rand random(input.size());
    for (const std::size_t size_max : {1, 3, 40}) {
        Cuts pieces;
        for (std::size_t at = 0; at < input.size(); at += pieces.back().size()) {
            pieces.push_back(input.substr(at, 1 + random() % size_max + input.size() / 2000));
        }
        EXPECT_EQ(parse(pieces), whole) << "in pieces of up to " << size_max;
    }
    return whole;
}

/// The same for damaged copies of an input, so that errors are alike too.
template <typename Parse>
void parse_damaged_every_way(std::string_view input, Parse parse) {
    std::minstd_rand random(1);
    for (int round = 0; round < 100 && !testing::Test::HasFailure(); ++round) {
        std::string damaged(input);
        damaged[random() % damaged.size()] =
            round % 2 == 0 ? static_cast<char>(random()) : input[random() % input.size()];
        SCOPED_TRACE(round);
        parse_every_way(damaged, parse);
    }
}

/// Runs a parser as a connection does. `note` adds an event to the transcript.
template <typename Parser, typename Note>
std::string transcribe(Parser& parser, const Cuts& pieces, Note note) {
    std::string transcript;
    std::string unparsed;
    for (const std::string_view piece : pieces) {
        unparsed.append(piece);
        for (bool needs_input = false; !needs_input;) {
            const auto event = parser.next(std::as_writable_bytes(std::span(unparsed)));
            needs_input = event.kind == Parser::Event::Kind::needs_input;
            if (!event.fault.empty()) {
                return transcript.append("fault: ").append(event.fault);
            }
            note(event, transcript);
            unparsed.erase(0, event.used);
        }
    }
    return transcript;
}

} // namespace trunkline::gateway
