#pragma once

#include "perf/pktgen.hh"
#include "wire/counter.hh"

namespace trunkline::perf {

/// What the processes of one run tell each other, in shared memory.
struct Board {
    // The harness writes this.
    alignas(cache_line_bytes) std::atomic<bool> should_stop{false};

    // The source writes these.
    alignas(cache_line_bytes) Counter frames_sent;
    Counter longest_pause_ms; // Between two frames, at a sink on the client library.
    std::atomic<bool> is_flushed{false};
    std::atomic<bool> is_linked{false};
    std::atomic<bool> has_lost_link{false};

    // The sink writes these.
    alignas(cache_line_bytes) std::atomic<bool> is_listening{false};
    Counter frames;
    Counter bytes;
    Counter duplicated;
    Counter reordered;
    Counter corrupt;
    Counter gaps;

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
