#pragma once

#include "services/query/engine/plan.hh"
#include "services/query/engine/skip.hh"

#include <deque>
#include <memory>

namespace trunkline::gateway::query {

struct Limits {
    std::size_t groups_max;
    std::size_t memory_bytes;
};

/// An event, and summaries: its own on the way into a window, and its group's on the way out.
struct Tally {
    Event event;
    Summaries summaries;
};
using Tallies = std::deque<Tally>;

/// Remembers what a query's aggregates need of past events, and says when a result is due.
class Window {
public:
    /// The plan, the counters and the queue for what is due must outlive it.
    static std::unique_ptr<Window> make(const Plan& plan, Limits limits, Skips& skips,
                                        Tallies& due);
    virtual ~Window() = default;

    /// After advance() with the same time.
    virtual void add(Tally tally, Time now) = 0;
    /// Events were missed just now. The results that would have counted them are partial.
    virtual void note_gap(Time now) = 0;
    virtual void advance(Time /*now*/) {}
    virtual Time deadline() const { return never; }

    virtual std::size_t groups() const = 0;
    virtual std::size_t memory_bytes() const = 0;
};

} // namespace trunkline::gateway::query
