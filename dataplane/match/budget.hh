#pragma once

#include <cstdint>

namespace trunkline::dataplane {

/// Work, in estimated nanoseconds. It is counted and not timed, so the simulator sees it too.
using Work = std::int64_t;

/// How much matching a tenant gets before the next has its turn.
inline constexpr Work work_per_turn = 200'000;

/// What a job may still do in this turn. A step is begun while some is left, and may overdraw it.
struct Budget {
    Work left;

    bool is_spent() const { return left <= 0; }
    void spend(Work work) { left -= work; }
};

} // namespace trunkline::dataplane
