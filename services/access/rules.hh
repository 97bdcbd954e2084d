#pragma once

// From the rules as they are written to one client's rights.

#include "dataplane/rights.hh"
#include "services/access/settings.hh"

namespace trunkline::gateway {
struct Principal;
}

namespace trunkline::gateway::access {

using dataplane::Rights;
using dataplane::TenantId;

/// What `${region}` and `${agent}` stand for. An empty one is not known.
struct Variables {
    std::string region;
    std::string agent;
};

// Each reads one item of a list. It gives nothing if a variable has no value that may stand there,
// and throws std::invalid_argument for an item that is wrong for every client.
std::optional<Rights::Names> parse_names(std::string_view item, TenantId own,
                                         const Variables& variables);
std::optional<Rights::Callee> parse_callee(std::string_view item, TenantId own,
                                           const Variables& variables);
std::optional<std::string> parse_node(std::string_view item, TenantId own,
                                      const Variables& variables);

/// Nothing if no rule binds that client.
std::optional<Rights> rights_of(const Principal& client, const Config& config,
                                const tls::Identity& gateway);

} // namespace trunkline::gateway::access
