#pragma once

#include "ctrl/mesh/advertiser.hh"
#include "ctrl/mesh/peers.hh"

namespace trunkline::ctrl {

/// Tells a draining gateway when the others have acted on its advertisement. To drain, call
/// announce() and then poll() until unconfirmed() is empty. answer_others() is the other side.
class Departures {
public:
    Departures(const Directory& directory, const Router& router, const Peers& peers,
               Advertiser& advertiser, MeshOutput& output)
        : directory_(directory), router_(router), peers_(peers), advertiser_(advertiser),
          output_(output) {}

    void announce(Leaving leaving, Time now);
    void on_confirmed(RunId source, std::uint64_t number);
    void poll(Time now);

    /// The gateways with a route that have yet to apply the last announcement.
    std::vector<RunId> unconfirmed() const;

    /// Call it while the newest table agrees with all that has been advertised.
    void answer_others();

private:
    struct Answer {
        std::uint64_t number = 0; // Of the last advertisement that was applied.
        bool is_looking = false;
    };

    void answer_when_clear(RunId run, const proto::Advert& advert);

    const Directory& directory_;
    const Router& router_;
    const Peers& peers_;
    Advertiser& advertiser_;
    MeshOutput& output_;
    std::uint64_t announced_after_ = 0; // The last advertisement that did not say it.
    Time repeat_at_ = never;
    std::set<RunId> confirmed_;
    std::map<RunId, Answer> answers_;
};

} // namespace trunkline::ctrl
