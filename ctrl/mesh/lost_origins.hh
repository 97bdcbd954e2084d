#pragma once

#include "ctrl/mesh/mesh_output.hh"

#include <list>

namespace trunkline::ctrl {

/// Tells subscribers that an origin is lost. Its gap must not overtake the frames that did arrive,
/// so each tenant is told only once the workers have delivered those. Call poll() until then.
class LostOrigins {
public:
    explicit LostOrigins(MeshOutput& output) : output_(output) {}

    void add(RunId run, dataplane::command::Announce announce);
    /// Frames from a run that is back must not keep the gap waiting.
    void tell_at_once(RunId run);
    /// It also waits while a later run of that name has frames of the lost one in its store.
    void poll(const std::function<bool(std::string_view node)>& owes_frames);

private:
    struct Untold {
        RunId run;
        dataplane::command::Announce announce;
        bool is_asking = false;
    };

    void on_answers(const std::shared_ptr<Untold>& untold,
                    std::span<const dataplane::Command> answers);

    MeshOutput& output_;
    std::list<std::shared_ptr<Untold>> untold_;
};

} // namespace trunkline::ctrl
