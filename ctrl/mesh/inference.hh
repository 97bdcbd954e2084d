#pragma once

#include "ctrl/mesh/router.hh"
#include "ctrl/net/backoff.hh"

namespace trunkline::ctrl {

/// Opens links that nobody configured, to other regions' gateways, one at a time and the farthest
/// first. A link is on trial until it is measured, and stays only while it beats the other paths.
class Inference {
public:
    Inference(const Self& self, Edges& edges, const Directory& directory, const Router& router,
              MeshOutput& output)
        : self_(self), edges_(edges), directory_(directory), router_(router), output_(output) {}

    void poll(Time now);

    /// Whether this gateway would take one more inferred link, dialled by either side.
    bool has_room(std::size_t being_accepted = 0) const;

    std::uint64_t attempts() const { return attempts_; }

private:
    struct Candidate {
        Backoff backoff;
        std::size_t next_address = 0;
    };
    struct Trial {
        RunId run;
        Time deadline;
        Time verdict_at = never;
    };

    void judge(Time now);
    void review(Time now);
    void begin_trial(Time now);
    std::vector<HostPort> addresses_of(const Directory::Entry& entry) const;
    double weight_to(RunId run) const;

    const Self& self_;
    Edges& edges_;
    const Directory& directory_;
    const Router& router_;
    MeshOutput& output_;
    std::map<RunId, Candidate> candidates_;
    std::map<RunId, Time> last_useful_; // Of the inferred links that we dialled.
    std::optional<Trial> trial_;
    Time next_look_{};
    std::uint64_t attempts_ = 0;
};

} // namespace trunkline::ctrl
