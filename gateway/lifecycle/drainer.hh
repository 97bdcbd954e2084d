#pragma once

#include "gateway/host.hh"

namespace trunkline::gateway {

/// Runs a Drain on the control core, against the real clients, mesh and workers. At its end it
/// stops the control core's loop.
class Drainer {
public:
    explicit Drainer(const Host& host) : host_(host) {}

    /// The first begins the drain, and the second cuts it short.
    void on_stop_signal();

private:
    void begin_stage();

    void dismiss_clients(bool spares_subscribers);
    void dismiss_those_without_calls();
    void ask_workers();
    void on_surveyed(std::span<const dataplane::Command> results);
    Drain::Remains remains(const std::vector<dataplane::TaskId>& clients) const;
    void advance();

    const Host& host_;
    std::optional<Drain> drain_;
    std::vector<dataplane::TaskId> awaited_clients_;
    std::vector<dataplane::TaskId> undismissed_; // Their turn has come, but calls are under way.
    std::optional<Drain::Frames> frames_;
    Timer next_survey_{host_.control};
    Timer stage_deadline_{host_.control};
};

} // namespace trunkline::gateway
