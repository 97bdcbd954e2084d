#pragma once

#include "gateway/lifecycle/drain.hh"
#include "protocols/native/control_clients.hh"
#include "services/feed/module.hh"
#include "services/tunnel/module.hh"

namespace trunkline::ctrl {

/// Runs a Drain on the control core, against the real clients, mesh and workers. At its end it
/// stops the control core's loop.
class Drainer {
public:
    Drainer(const Host& host, ControlCore& driver, Clients& clients, ControlClients& controls,
            tunnel::ConnectionTable& tunnels, UdpFeeds& feeds)
        : host_(host), driver_(driver), clients_(clients), controls_(controls), tunnels_(tunnels),
          feeds_(feeds) {}

    /// The first begins the drain, and the second cuts it short.
    void on_stop_signal();

private:
    struct Survey;

    void begin_stage();
    void announce(Leaving leaving);
    void dismiss_clients(bool spares_subscribers);
    void dismiss_those_without_calls();
    void ask_workers();
    void on_surveyed(const std::vector<Survey>& surveys);
    Drain::Remains remains(const std::vector<dataplane::TaskId>& clients) const;
    void advance();

    const Host& host_;
    ControlCore& driver_;
    Clients& clients_;
    ControlClients& controls_;
    tunnel::ConnectionTable& tunnels_;
    UdpFeeds& feeds_;
    std::optional<Drain> drain_;
    std::vector<dataplane::TaskId> awaited_clients_;
    std::vector<dataplane::TaskId> undismissed_; // Their turn has come, but calls are under way.
    std::optional<Drain::Frames> frames_;
    Timer next_survey_{host_.control};
    Timer stage_deadline_{host_.control};
};

} // namespace trunkline::ctrl
