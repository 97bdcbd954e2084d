#pragma once

#include "gateway/host.hh"

#include <vector>

namespace trunkline::gateway::query {

class QueryRegistry;

struct QueryCall {
    std::string action;
    std::string payload;
    std::string tenant;
    bool sees_all_tenants;
    std::shared_ptr<const dataplane::Rights> rights;
};

/// The names of those that serve_query_call() takes.
std::vector<std::string> query_actions();

/// On the registry's thread, which is also where `done` runs.
void serve_query_call(QueryRegistry& registry, const QueryCall& call, const Answered& done);

} // namespace trunkline::gateway::query
