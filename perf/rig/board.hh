#pragma once

#include "base/counter.hh"
#include "perf/rig/pktgen.hh"

namespace trunkline::perf {

/// What the processes of one run tell each other, in shared memory.
struct Board {
    // The harness writes this.
    alignas(cache_line_bytes) std::atomic<bool> should_stop{false};
    std::atomic<bool> should_subscribe_late{false};

    // The source writes these.
    alignas(cache_line_bytes) Counter frames_sent;
    std::atomic<bool> is_flushed{false};
    std::atomic<bool> is_linked{false};
    std::atomic<bool> has_lost_link{false};

    // The sink writes these.
    alignas(cache_line_bytes) std::atomic<bool> is_listening{false};
    std::atomic<bool> is_gateway_up{false}; // Its socket file exists before it listens.
    std::atomic<bool> has_subscribed_late{false};
    Counter longest_pause_us; // Between two frames. The harness may reset it.
    Counter frames;
    Counter bytes;
    Counter duplicated;
    Counter reordered;
    Counter corrupt;
    Counter gaps;

    alignas(cache_line_bytes) Timetable timetable;

    void note_pause(Duration pause) {
        longest_pause_us.set(
            std::max<std::uint64_t>(longest_pause_us.get(), pause / std::chrono::microseconds(1)));
    }

    void post(const Tally& tally) {
        duplicated.set(tally.duplicated);
        reordered.set(tally.reordered);
        corrupt.set(tally.corrupt);
        gaps.set(tally.gaps);
        bytes.set(tally.bytes);
        frames.set(tally.frames);
    }

    Tally tally() const {
        return {frames.get(),    bytes.get(),   duplicated.get(),
                reordered.get(), corrupt.get(), gaps.get()};
    }
};

} // namespace trunkline::perf
