#pragma once

#include "base/text/json.hh"
#include "perf/rig/rig.hh"

#include <algorithm>
#include <numeric>

namespace trunkline::perf {

inline Json faults_of(const BridgeResult& result) {
    return {{"lost", result.lost()},
            {"duplicated", result.tally.duplicated},
            {"reordered", result.tally.reordered},
            {"corrupt", result.tally.corrupt},
            {"gaps", result.tally.gaps},
            {"frames_sent", result.frames_sent},
            {"frames_received", result.tally.frames}};
}

inline Json microseconds_of(const Percentiles& times) {
    return {{"p50", 1e3 * in_ms(times.p50)}, {"p90", 1e3 * in_ms(times.p90)},
            {"p99", 1e3 * in_ms(times.p99)}, {"p99.9", 1e3 * in_ms(times.p999)},
            {"max", 1e3 * in_ms(times.max)}, {"frames", times.frames}};
}

/// What every load program prints, whatever system it drives.
inline Json figures_of(const BridgeResult& result) {
    Json figures{{"frames_per_s", result.rate.frames_per_s},
                 {"mb_per_s", result.rate.mb_per_s},
                 {"cpu_s_per_gb", result.rate.cpu_s_per_gb}};
    figures.update(faults_of(result));
    if (result.latency) {
        figures["latency_us"] = microseconds_of(*result.latency);
    }
    if (result.send_delay) {
        figures["send_delay_us"] = microseconds_of(*result.send_delay);
    }
    return figures;
}

inline double median(std::vector<double> values) {
    std::ranges::sort(values);
    return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

} // namespace trunkline::perf
