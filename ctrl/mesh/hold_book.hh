#pragma once

#include "ctrl/mesh/peers.hh"
#include "ctrl/store/durables.hh"

namespace trunkline::ctrl {

/// The subscriptions that are full, here and at the gateways that publishers wait for. update()
/// tells the mesh of our own, and gives the holds for the workers' next table.
class HoldBook {
public:
    /// `on_change` says that update() would differ.
    HoldBook(const Self& self, const LocalInterests& local, const Durables& durables,
             Directory& directory, const Peers& peers, MeshOutput& output,
             std::function<void()> on_change)
        : self_(self), local_(local), durables_(durables), directory_(directory), peers_(peers),
          output_(output), on_change_(std::move(on_change)) {}

    /// A depth of 0 ends the hold.
    void set(dataplane::SubscriptionKey key, dataplane::HoldDepth depth);
    std::vector<dataplane::Holds> update(Time now);

private:
    using Key = std::pair<dataplane::TenantId, std::uint64_t>; // With the interest's digest.

    struct Wanted {
        const dataplane::Interest* interest;
        FilterRef filter;
        dataplane::HoldDepth depth;
    };

    struct Entered {
        dataplane::Interest interest;
        dataplane::HoldDepth depth;
        std::uint32_t id;
    };

    static void want(std::map<Key, Wanted>& all, Key key, const Wanted& wanted);
    void advertise(const std::map<Key, Wanted>& own, Time now);
    void add_remote(std::map<Key, Wanted>& all) const;
    void enter(const std::map<Key, Wanted>& all);

    const Self& self_;
    const LocalInterests& local_;
    const Durables& durables_;
    Directory& directory_;
    const Peers& peers_;
    MeshOutput& output_;
    std::function<void()> on_change_;

    std::map<dataplane::SubscriptionKey, dataplane::HoldDepth> own_;
    std::map<Key, Entered> entered_;
    std::map<dataplane::HoldDepth, InterestBook, std::greater<>> books_;
    std::uint32_t last_id_ = 0;
    bool is_entering_ = false;
};

} // namespace trunkline::ctrl
