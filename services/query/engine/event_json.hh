#pragma once

// Siddhi's default JSON mapping: {"event": {"name": value, ...}}.

#include "base/bytes.hh"
#include "services/query/engine/value.hh"

namespace trunkline::gateway::query {

inline constexpr std::size_t event_bytes_max = 256 * kib;

struct Decoded {
    std::vector<Row> events;
    std::size_t bad_events = 0;
    std::string problem; // With the last of those.
};

/// An event, with or without its wrapper, or an array of them.
Decoded decode_events(std::string_view text, const Attributes& attributes);

std::size_t text_bytes_in(const Row& values);
std::string encode_event(const Row& values, const Attributes& attributes);

} // namespace trunkline::gateway::query
