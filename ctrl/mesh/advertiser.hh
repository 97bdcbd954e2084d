#pragma once

#include "ctrl/mesh/directory.hh"

namespace trunkline::ctrl {

/// Decides when this gateway advertises: at each interval, at once when a link comes, goes or dies,
/// and soon when one's weight has moved enough to matter.
class Advertiser {
public:
    Advertiser(const Self& self, const Edges& edges, Directory& directory)
        : self_(self), edges_(edges), directory_(directory) {}

    void poll(Time now, bool has_published);

private:
    Duration delay_for(const proto::Advert& next) const;

    const Self& self_;
    const Edges& edges_;
    Directory& directory_;
};

} // namespace trunkline::ctrl
