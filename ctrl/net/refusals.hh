#pragma once

#include "base/counter.hh"
#include "base/event/loop.hh"

#include <map>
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

/// The connections that were turned away, by port. Only the setup thread may touch the counters.
class Refusals {
public:
    explicit Refusals(Loop& setup) : setup_(setup) {}

    /// Whoever owns a port asks for it at the start, open or not, so that its metrics exist.
    CounterSet<Refusal>& of(std::string_view port) { return by_port_[port]; }
    const auto& by_port() const { return by_port_; }

    /// Counts a refusal and logs it, though not more often than a log can bear. Any thread may call
    /// it.
    void report(std::string_view port, Refusal refusal, std::string text);

private:
    Loop& setup_;
    std::map<std::string_view, CounterSet<Refusal>> by_port_;
    Time log_budget_spent_until_{};
};

} // namespace trunkline::ctrl
