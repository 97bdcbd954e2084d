#pragma once

#include <cstddef>

namespace trunkline::perf {

struct RouteBenchOptions {
    unsigned nodes = 1000;
    unsigned degree = 8; // Links per node, on average.
};

struct RouteBenchResult {
    std::size_t links;
    std::size_t updates;
    std::size_t rerouted; // Updates that changed a path.
    double median_us;
    double p99_us;
};

/// Times what one changed advertisement costs a gateway, on a seeded random connected mesh.
RouteBenchResult run_route_bench(const RouteBenchOptions& options);

} // namespace trunkline::perf
