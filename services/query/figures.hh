#pragma once

#include "services/query/engine/skip.hh"

#include <string>

namespace trunkline::gateway::query {

/// What one query has done. Its thread writes them, and any thread may read them.
struct QueryFigures {

    const std::string id;
    const std::string tenant;
    Counter events;
    Counter results;
    Counter gaps;
    Skips skips;
    Counter groups;
    Counter memory_bytes;
    Counter busy_ns;
};

} // namespace trunkline::gateway::query
