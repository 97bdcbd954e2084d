#pragma once

#include "dataplane/notices.hh"

namespace trunkline::gateway::explain {

/// A gateway, as the one that is asked stands to it.
struct Site {
    wire::RunId run = 0;
    std::string node;
    wire::Scope scope_min = wire::Scope::gateway; // Of the topics that travel that far.
    dataplane::Reach reach = dataplane::Reach::routed;
    std::vector<std::string> path; // From the first hop on. Empty for the one that is asked.
    bool is_closing = false;
    bool is_waited_for = true; // If not, nothing is stored for it while it is away.
};

/// A copy of a subscription, which another thread can judge.
struct Candidate {
    std::shared_ptr<const Site> site;
    dataplane::Interest interest;
    std::shared_ptr<const dataplane::selector::Filter> filter; // Null unless it is compiled.
    std::string tenant;
    std::string_view kind;
    std::string client; // These two are known only of those that are here.
    std::string durable_name;
    bool has_reader = false; // Of a durable one.
};

} // namespace trunkline::gateway::explain
