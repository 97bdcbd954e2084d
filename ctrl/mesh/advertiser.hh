#pragma once

#include "ctrl/mesh/directory.hh"

namespace trunkline::ctrl {

/// Decides when this gateway advertises: at each interval, at once when a link comes, goes or dies,
/// and soon when one's weight has moved enough to matter.
class Advertiser {
public:
    Advertiser(const Self& self, const Edges& edges, Directory& directory)
        : self_(self), edges_(edges), directory_(directory) {}

    /// While the gateway is joining, its frames wait, so it has not published yet.
    void poll(Time now, bool is_joining);

    /// The next poll advertises, and all from then on say this.
    void announce(Leaving leaving) {
        leaving_ = leaving;
        is_due_ = true;
    }
    Leaving leaving() const { return leaving_; }
    /// The same, for the fields that this one has.
    void set_store_fields(proto::Advert fields) {
        store_fields_ = std::move(fields);
        is_due_ = true;
    }

private:
    Duration delay_for(const proto::Advert& next) const;

    const Self& self_;
    const Edges& edges_;
    Directory& directory_;
    Leaving leaving_ = Leaving::no;
    proto::Advert store_fields_;
    bool is_due_ = true;
};

} // namespace trunkline::ctrl
