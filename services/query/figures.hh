#pragma once

#include "services/query/engine/skip.hh"

#include <string>

namespace trunkline::gateway::query {

/// What one query has done. Its thread writes them, and any thread may read them.
struct QueryFigures {
    QueryFigures(std::string its_id, std::string its_tenant)
        : id(std::move(its_id)), tenant(std::move(its_tenant)) {}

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
