#pragma once

#include "wire/counter.hh"

#include <string_view>

namespace trunkline::ctrl {

/// Why a connection to one of the gateway's ports was turned away.
enum class Refusal : std::uint8_t {
    tls,
    not_a_gateway,
    wrong_secret,
    version,
    malformed,
    incomplete, // It closed, or was too slow, before it had said hello.
    limit,
    count
};

inline std::string_view name_of(Refusal refusal) {
    constexpr std::array<std::string_view, CounterSet<Refusal>::size> names{
        "tls", "not_a_gateway", "wrong_secret", "version", "malformed", "incomplete", "limit"};
    return names[static_cast<std::size_t>(refusal)];
}

/// The setup thread writes these.
struct Refusals {
    CounterSet<Refusal> broker;
    CounterSet<Refusal> client;
    CounterSet<Refusal> admin;
};

} // namespace trunkline::ctrl
