#pragma once

#include "dataplane/access.hh"
#include "services/query/engine/plan.hh"
#include "services/query/settings.hh"

#include <span>

namespace trunkline::gateway::query {

using dataplane::Rights;

/// Where a stream's frames are: on a topic, with this as their `stream_name`.
struct StreamAddress {
    std::string topic;
    std::string name;
};

/// A definition that can be run, with its defaults filled in.
struct CheckedQuery {
    /// Throws std::invalid_argument, naming the field.
    CheckedQuery(QueryDefinition given, const Config& config, std::string_view own_tenant);

    StreamAddress input() const { return {definition.topic, plan.input.name}; }
    StreamAddress output() const { return {definition.output_topic, plan.output.name}; }

    /// Throws std::invalid_argument if its results would come back to it, through any of these.
    void refuse_loop(std::span<const CheckedQuery* const> others) const;

    /// It reads and publishes in its maker's stead. The second throws std::invalid_argument.
    bool is_within(const Rights* rights) const;
    void require(const Rights* rights) const;

    QueryDefinition definition;
    Plan plan;
    dataplane::Access access; // Never a superuser's, so it stays within its tenant.
};

/// The configuration's own queries. Throws ConfigError.
std::vector<CheckedQuery> check_configured_queries(const Config& config,
                                                   std::string_view own_tenant);

} // namespace trunkline::gateway::query
