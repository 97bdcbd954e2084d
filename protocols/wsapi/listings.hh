#pragma once

// A gateway's own answers, in the shapes that Cresco's clients read.

#include "gateway/admin/status.hh"
#include "protocols/wsapi/request.hh"

namespace trunkline::ctrl::cresco {

struct Gateway {
    std::string node;
    std::string region;
    std::string agent;
    bool is_global;
};

/// For `listregions`, `listagents` and `listplugins`. `answer` is a gateway's to `listagents`, and
/// `gateways` are all that this one knows of, itself first.
Fields render_listing(const edge::wsapi::Request& request, const std::string& answer,
                      const std::vector<Gateway>& gateways);

std::string render_inventory(const std::string& node, const std::vector<Status::Link>& links);

/// The first inventory with the others as its children. One that could not be had is an `error`.
struct Inventory {
    std::string node;
    std::string json;
    std::string error;
};
std::string nest_inventories(const std::vector<Inventory>& inventories);

} // namespace trunkline::ctrl::cresco
