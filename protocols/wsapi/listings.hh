#pragma once

// A gateway's own answers, in the shapes that Cresco's clients read.

#include "ctrl/control_core.hh"
#include "protocols/wsapi/request.hh"

namespace trunkline::gateway::wsapi {

using Gateway = ctrl::KnownGateway;

inline const std::string& region_of(const Gateway& gateway) {
    return gateway.identity.region;
}

/// For `listregions`, `listagents` and `listplugins`. `answer` is a gateway's to `listagents`, and
/// `gateways` are all that this one knows of, itself first.
Fields render_listing(const Request& request, const std::string& answer,
                      const std::vector<Gateway>& gateways);

/// The first inventory with the others as its children. One that could not be had is an `error`.
struct Inventory {
    std::string node;
    std::string json;
    std::string error;
};
std::string nest_inventories(const std::vector<Inventory>& inventories);

} // namespace trunkline::gateway::wsapi
