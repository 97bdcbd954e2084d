#pragma once

#include "base/os/thread.hh"

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace trunkline::gateway {

/// What the user asked for. If both are given, `worker_cores` has `workers` entries.
struct CoreRequest {
    std::optional<unsigned> workers;
    std::vector<unsigned> worker_cores;
    std::optional<unsigned> control_core;
    unsigned shards = 1;
};

struct CorePlan {
    std::vector<unsigned> worker_cores;
    unsigned control_core = 0;

    bool operator==(const CorePlan&) const = default;
};

/// As `taskset -c` takes them: 0-3,8.
std::string format_cores(std::span<const unsigned> cores);

/// Fills in what the request leaves open, keeping workers off the control core where it can.
CorePlan plan_cores(const CoreRequest& request, std::span<const unsigned> allowed);

} // namespace trunkline::gateway
