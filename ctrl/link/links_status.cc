// What `status` and /healthz say of the links.

#include "ctrl/link/links.hh"

namespace trunkline::ctrl {

Status::Link Links::describe(const std::string& name, const Peer& peer) const {
    LinkLanes::Totals totals = peer.earlier;
    totals += peer.link != nullptr ? peer.link->lanes().totals() : LinkLanes::Totals{};
    Status::Link status{.peer = name,
                        .state = "unreachable",
                        .totals = totals,
                        .key_updates = totals.key_updates,
                        .last_error = peer.last_error};
    if (peer.link == nullptr) {
        return status;
    }
    const Link& link = *peer.link;
    const LinkLanes& lanes = link.lanes();
    const Edges::Edge* edge = mesh_.edges().find(link.peer_run());
    const bool is_measured = edge != nullptr && edge->metrics.latency.is_measured();
    status.state = !is_measured                                                     ? "connecting"
                   : edge->is_on_trial                                              ? "trial"
                   : !edge->metrics.is_alive()                                      ? "silent"
                   : lanes.set().is_complete() && mesh_.is_in_step(link.peer_run()) ? "up"
                                                                                    : "connecting";
    status.address = link.address();
    status.was_dialled = link.target().has_value();
    status.is_inferred = link.is_inferred();
    status.is_metered = link.is_metered();
    status.is_resting = edge != nullptr && edge->is_resting;
    status.has_fallen_back = lanes.has_fallen_back();
    status.transport_note = lanes.transport_note();
    status.lanes_wanted = lanes.wanted();
    if (is_measured) {
        const routing::LinkMetrics& metrics = edge->metrics;
        status.measures = {metrics.latency.rtt_ms(),
                           metrics.latency.jitter_ms(),
                           metrics.loss(),
                           metrics.send_latency_ms(),
                           metrics.sent_mb_per_s(),
                           metrics.received_mb_per_s(),
                           metrics.cost()};
    }
    if (!lanes.last_error().empty()) {
        status.last_error = lanes.last_error();
    }
    for (const auto& [serial, lane] : lanes.set().lanes()) {
        if (lane.is_up && !lane.is_closing) {
            status.lanes.push_back({lane.index, name_of(lane.transport), lane.task->worker});
        }
    }
    std::ranges::sort(status.lanes, {}, &Status::Lane::index);
    return status;
}

// A peer that is down is no fault of this gateway's, so it does not turn the health red.
void Links::check_health(Health& health, Time now) const {
    for (const Dial& dial : dials_) {
        if (dial.peer.empty() && dial.backoff.failures() > 0) {
            health.warnings.push_back("no link to " + dial.target.to_string() + ": " +
                                      dial.last_error);
        }
    }
    for (const auto& [name, peer] : peers_) {
        if (peer.link == nullptr) {
            health.warnings.push_back("no link to " + name + ": " + peer.last_error);
        } else if (const Status::Link link = describe(name, peer); link.state == "silent") {
            health.faults.push_back("all lanes to " + name + " are silent");
        } else {
            std::ranges::copy(peer.link->lanes().faults(now), std::back_inserter(health.faults));
            if (link.has_fallen_back) {
                health.warnings.push_back(
                    "the link to " + name + " is not on dpdk: " +
                    (link.transport_note.empty() ? "its lanes are moving" : link.transport_note));
            }
        }
    }
}

void Links::describe(Status& status, Time now) const {
    for (const auto& [name, peer] : peers_) {
        status.links.push_back(describe(name, peer));
    }
    for (const Dial& dial : dials_) {
        const bool is_linked = is_satisfied(dial);
        const bool is_waiting = !is_linked && dial.link == 0;
        status.dials.push_back(
            {dial.target.to_string(),
             is_linked    ? "linked"
             : is_waiting ? "waiting"
                          : "connecting",
             dial.peer, dial.backoff.failures(),
             is_waiting ? std::max(dial.backoff.retry_at() - now, Duration{}) : Duration{},
             dial.last_error});
    }
}

} // namespace trunkline::ctrl
