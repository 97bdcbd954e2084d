#pragma once

#include "dataplane/forward/flow_path.hh"

#include <utility>

namespace trunkline::dataplane {

/// Decides when a flow's route is so late that its spares should carry copies.
///
/// A stalled host looks like a dead path, but then the spare does not answer either. So until it
/// has, all copies but the first need a budget, which is 1% of what the flow delivers. False alarms
/// in debt make the flow wait longer, until the debt is paid.
///
/// The budget also pays for a rare *rehearsal*: a few copies that open the windows of the spare's
/// lanes, which would otherwise begin a hedge in slow start.
class Hedger {
public:
    static bool is_late(const FlowPath& route, Time now) {
        return route.asked_at() != never && now - due_at(route) > patience_min;
    }

    // These two are for a route that is late.
    /// A probe goes first. Its answer tells what has arrived, and so need not be copied.
    static bool should_ask(const FlowPath& route, const FlowPath& spare) {
        return spare.last_sent() < silent_since(route);
    }
    bool may_copy(const FlowPath& route, const FlowPath& spare, Time now) const {
        return budget_ >= 0 || (now - due_at(route) > patience_ &&
                                (copies_ == 0 || spare.answered_at() > silent_since(route)));
    }

    void on_copied(std::size_t charge) {
        if (copies_++ == 0) {
            began_in_debt_ = budget_ < 0;
            patience_ = began_in_debt_ ? patience_ : patience_min;
        }
        budget_ -= static_cast<std::int64_t>(charge);
    }

    void on_delivered(std::size_t charge, Time now) {
        budget_ = std::min(budget_ + static_cast<std::int64_t>(charge / 100), budget_max);
        if (now >= next_rehearsal_ && budget_ >= rehearsal_charge) {
            next_rehearsal_ = now + rehearsal_spacing;
            rehearsal_left_ = rehearsal_charge;
        }
    }

    bool is_rehearsing() const { return rehearsal_left_ > 0; }
    void on_rehearsed(std::size_t charge) {
        rehearsal_left_ -= static_cast<std::int64_t>(charge);
        budget_ -= static_cast<std::int64_t>(charge);
    }
    void on_new_spare() { next_rehearsal_ = {}; }

    /// Before the route takes the answer.
    void on_route_answer(const FlowPath& route, Time now) {
        if (std::exchange(copies_, 0) > 0 && began_in_debt_ && route.asked_at() != never) {
            patience_ = std::clamp(2 * (now - due_at(route)), patience_, patience_max);
        }
    }

private:
    static constexpr Duration patience_min = std::chrono::milliseconds(15);
    static constexpr Duration patience_max = std::chrono::seconds(1);
    static constexpr std::int64_t budget_max = 512 * kib;
    static constexpr std::int64_t rehearsal_charge = 256 * kib;
    static constexpr Duration rehearsal_spacing = std::chrono::minutes(5);

    static Time silent_since(const FlowPath& route) {
        return std::max(route.asked_at(), route.answered_at());
    }
    static Time due_at(const FlowPath& route) {
        return std::max(route.asked_at() + route.round_trip() * 9 / 8, route.answered_at());
    }

    std::int64_t budget_ = 0;
    Duration patience_ = patience_min;
    std::uint64_t copies_ = 0; // Since the route last answered.
    bool began_in_debt_ = false;
    std::int64_t rehearsal_left_ = 0;
    Time next_rehearsal_{};
};

} // namespace trunkline::dataplane
