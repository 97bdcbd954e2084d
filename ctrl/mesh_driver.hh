#pragma once

#include "ctrl/link/links.hh"

namespace trunkline::ctrl {

/// Runs the mesh's logic on the control core, against the real clock, links and workers.
class MeshDriver final : private MeshOutput {
public:
    MeshDriver(const Host& host, const std::filesystem::path& state_dir);

    /// Call it once the workers run.
    void start() {
        take_reports();
        poll();
    }

    Mesh& mesh() { return mesh_; }
    Links& links() { return links_; }

private:
    void take_reports();
    void on_notice(unsigned worker, const dataplane::Notice& notice);
    void poll_soon();
    void poll();

    void send(RunId neighbour, const proto::LinkMessage& message) override;
    routing::LaneTotals totals(RunId neighbour) override;
    void want_lanes(RunId neighbour, unsigned count) override;
    void hang_up(RunId neighbour, const std::string& reason) override;
    void dial(const HostPort& address, RunId expected) override;
    void echo(dataplane::LaneRef lane, dataplane::EchoRequest request) override;
    void install(std::shared_ptr<const dataplane::ForwardingTable> table) override;
    void confirm(unsigned worker, dataplane::SubscriptionKey key, std::string unconfirmed) override;
    void announce(const dataplane::Gap& gap) override;
    bool awaits_links() override { return links_.awaits_any(); }
    bool has_published() override;
    void on_advert(const proto::Advert& advert) override;

    const Host& host_;
    Mesh mesh_;
    Links links_;
    Watch reports_{host_.control, host_.dataplane.report_signal()};
    Timer next_poll_{host_.control};
    bool is_poll_due_ = false;
    bool has_published_ = false;
};

} // namespace trunkline::ctrl
