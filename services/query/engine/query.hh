#pragma once

#include "services/query/engine/window.hh"

#include <optional>

namespace trunkline::gateway::query {

/// Turns events into results. It is told the time, and works in small steps, so that its owner can
/// share a thread out and can stop while the results have nowhere to go.
class Query {
public:
    /// The plan and the counters must outlive it.
    Query(const Plan& plan, Limits limits, Skips& skips)
        : plan_(plan), window_(Window::make(plan, limits, skips, due_)) {}

    /// Its memory is bounded only if the results are taken before the next event is pushed.
    void push(Event event, Time now);

    void note_gap(Time now) {
        advance(now);
        window_->note_gap(now);
    }
    /// Call it by the deadline.
    void advance(Time now) { window_->advance(now); }
    Time deadline() const { return window_->deadline(); }

    bool has_result() const { return !due_.empty(); }
    /// Nothing, if `having` turns this one down.
    std::optional<Event> take_result();

    const Window& window() const { return *window_; }

private:
    const Plan& plan_;
    Evaluator evaluate_;
    Tallies due_;
    std::unique_ptr<Window> window_;
};

} // namespace trunkline::gateway::query
