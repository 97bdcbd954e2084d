#pragma once

#include "dataplane/queue/line.hh"

namespace trunkline::dataplane {

/// What an owner may deal before it has heard from a consumer. Both sides reckon with it.
inline std::uint64_t first_credit_of(const wire::Taking& taking) {
    return taking.role == wire::Taking::Role::retroactive ? 1 : std::min(taking.prefetch, 1000U);
}
inline constexpr std::uint64_t first_credit_bytes = mib;

/// A session, at its owner: one queue's dealings with one consumer.
struct Dealing {
    std::uint64_t id;
    wire::RunId run;
    Taker taker;
    const selector::Filter* filter = nullptr; // The table's.
    Duration round_trip{};

    enum class State : std::uint8_t {
        open,
        gone, // Its consumer is, and has yet to say which frames it saw.
        over, // It stays, so that no other is begun with that consumer.
    } state = State::open;
    Time gone_at{};
    bool is_listed = true; // In the newest table.
    bool has_offered = false;

    std::uint64_t dealt = 0;
    std::uint64_t dealt_bytes = 0;
    std::uint64_t credit = first_credit_of(taker.taking);
    std::uint64_t credit_bytes = first_credit_bytes;
    IntrusiveList<Queued, &Queued::lease> leases{};

    /// In each line, it has no use for the frames before this.
    std::array<std::uint64_t, Line::Key::count> cursors{};
    std::uint64_t arrival_max = UINT64_MAX; // Of what a browser sees.

    /// Who is served first: by priority, then by distance, and then in turn.
    std::tuple<int, unsigned, std::uint64_t> turn{};
    SetHook waiting{};

    bool has_credit() const { return dealt < credit && dealt_bytes < credit_bytes; }
    bool only_looks() const { return !taker.taking.settles(); }
};

} // namespace trunkline::dataplane
