#pragma once

#include "base/counter.hh"
#include "base/time.hh"

#include <string>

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
    other_site, // A browser asked on behalf of a page that is not ours.
    count
};

inline std::string_view name_of(Refusal refusal) {
    constexpr std::array<std::string_view, CounterSet<Refusal>::size> names{
        "tls",       "not_a_gateway", "wrong_secret", "version",
        "malformed", "incomplete",    "limit",        "other_site"};
    return names[static_cast<std::size_t>(refusal)];
}

/// The setup thread writes these.
struct Refusals {
    CounterSet<Refusal> broker;
    CounterSet<Refusal> client;
    CounterSet<Refusal> admin;
    CounterSet<Refusal> stomp;
    CounterSet<Refusal> openwire;
    CounterSet<Refusal> wsapi;
    Time log_budget_spent_until{};

    /// Counts a refusal and logs it, though not more often than a log can bear.
    void report(CounterSet<Refusal>& port, Refusal refusal, const std::string& text);
};

} // namespace trunkline::ctrl
