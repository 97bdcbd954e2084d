#pragma once

// One-way latency at a fixed rate. A frame is timed from when it was due, not from when it was
// sent, so a system that holds its source up is charged for every frame that had to wait.

#include "base/counter.hh"
#include "base/time.hh"

namespace trunkline::perf {

/// One thread adds to it. It holds no pointer, so it may lie in shared memory.
class Histogram {
public:
    void add(Duration value);
    std::uint64_t count() const { return count_.get(); }

    /// The least value that `per_mille` of all do not exceed, rounded up by less than 1%.
    Duration quantile(unsigned per_mille) const;

private:
    static constexpr unsigned exact_bits = 8;
    static constexpr std::size_t buckets_per_octave = 1U << (exact_bits - 1);

    Counter count_;
    std::array<Counter, (64 - exact_bits + 1) * buckets_per_octave> buckets_;
};

struct Percentiles {
    explicit Percentiles(const Histogram& histogram);

    std::uint64_t frames;
    Duration p50, p90, p99, p999, max;
};

/// Shared by a source, its sink and the harness. `due` is counted from the source's start.
class Timetable {
public:
    void start(Time now) { started_at_ = now; }

    /// Only frames that are due in this span are timed, whenever they arrive.
    void select(Time from, Time until);

    void note_sent(Duration due, Time now);
    void note_arrival(Duration due, Time now);

    /// Whether frames are arriving, but none yet that was due after the span.
    bool is_behind() const { return is_behind_; }

    const Histogram& latencies() const { return latencies_; }
    const Histogram& send_delays() const { return send_delays_; }

private:
    void record(Histogram& histogram, Time due_at, Time now) const;

    std::atomic<Time> started_at_{never};
    std::atomic<Time> from_{never};
    std::atomic<Time> until_{never};
    Histogram send_delays_;
    Histogram latencies_;
    std::atomic<bool> is_behind_{false};
};

/// Holds its thread to the timetable. It sleeps, since spinning would take a core from the system.
class Pacer {
public:
    /// Starts the timetable. Make it after connecting: new threads inherit its timer slack.
    explicit Pacer(Timetable& timetable);

    void wait_until(Duration due);

private:
    Timetable& timetable_;
    Time started_at_ = Clock::now();
};

} // namespace trunkline::perf
